{{- $run := include "stallbench.run" . }}
{{- $claim := required "set target.claim to the PersistentVolumeClaim under test" .Values.target.claim }}
{{- $mounts := prepend .Values.mounts (dict "name" "target" "claim" $claim "subPath" .Values.target.subPath) }}
{{- /* A pod that lists one claim as two volumes never starts, so mounts share a claim's volume. */}}
{{- $volumes := dict }}
{{- $names := list }}
{{- range $mounts }}
{{- if has .name $names }}
{{- fail (printf "/mnt/%s is taken; give each of `mounts` a name of its own" .name) }}
{{- end }}
{{- $names = append $names .name }}
{{- $_ := set $volumes .claim (get $volumes .claim | default .name) }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $run }}-agents
  labels: {{- include "stallbench.labels" (list . "agent") | nindent 4 }}
spec:
  completionMode: Indexed
  completions: {{ .Values.agents.count | int }}
  parallelism: {{ .Values.agents.count | int }}
  # A lost agent is not replaced, and the others live on to remove the run's files.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels: {{- include "stallbench.labels" (list . "agent") | nindent 8 }}
      annotations: {{ .Values.agents.podAnnotations | toJson }}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 60
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "stallbench.labels" (list . "agent") | nindent 18 }}
      {{- include "stallbench.pod" (list . .Values.agents .Values.agents.fsGroup) | nindent 6 }}
      volumes:
        {{- range $claim, $name := $volumes }}
        - name: {{ $name | toJson }}
          persistentVolumeClaim: {claimName: {{ $claim | toJson }}}
        {{- end }}
      containers:
        - name: agent
          {{- include "stallbench.container" . | nindent 10 }}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          args:
            - agent
            - --join={{ $run }}:{{ .Values.coordinator.port | int }}
            - --join-timeout={{ .Values.joinTimeout }}
            - --name=$(NODE_NAME)
            {{- range $mounts }}
            - --root=/mnt/{{ .name }}
            {{- end }}
          resources: {{ .Values.agents.resources | toJson }}
          volumeMounts:
            {{- range $mounts }}
            - name: {{ get $volumes .claim | toJson }}
              mountPath: /mnt/{{ .name }}
              subPath: {{ .subPath | default "" | toJson }}
              readOnly: {{ .readOnly | default false }}
            {{- end }}
