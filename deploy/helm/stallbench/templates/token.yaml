{{- if not .Values.token.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "stallbench.run" . }}
  labels: {{- include "stallbench.labels" (list . "coordinator") | nindent 4 }}
data:
  token: {{ randBytes 32 | sha256sum | b64enc | toJson }}
{{- end }}
