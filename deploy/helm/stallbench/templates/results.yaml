{{- $name := printf "%s-results" (include "stallbench.name" .) }}
{{- if not .Values.results.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  labels: {{- include "stallbench.labels" (list . "results") | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.results.storageClass }}
  storageClassName: {{ . | toJson }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.results.size | toJson }}}
{{- end }}
---
# Nothing can be copied from a pod that has ended, nor from an image without tar. This pod stands
# in, and runs only while deploy/helm/fetch-results.sh needs it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "stallbench.labels" (list . "results") | nindent 4 }}
spec:
  replicas: 0
  selector:
    matchLabels: {{- include "stallbench.labels" (list . "results") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stallbench.labels" (list . "results") | nindent 8 }}
    spec:
      # As process 1, `sleep` ignores SIGTERM.
      terminationGracePeriodSeconds: 1
      {{- include "stallbench.resultsPod" . | nindent 6 }}
      containers:
        - name: reader
          image: {{ .Values.results.readerImage | toJson }}
          command: [sleep, "86400"]
          {{- include "stallbench.confinement" . | nindent 10 }}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          volumeMounts:
            - {name: results, mountPath: /results, readOnly: true}
