{{- if gt (values .Values.plan | compact | len) 1 }}
{{- fail "set only one of plan.preset, plan.text and plan.existingConfigMap" }}
{{- end }}
{{- with .Values.plan.text }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "stallbench.run" $ }}
  labels: {{- include "stallbench.labels" (list $ "coordinator") | nindent 4 }}
# Binary, so that the file arrives byte for byte whatever its encoding.
binaryData:
  plan.toml: {{ b64enc . | toJson }}
{{- end }}
