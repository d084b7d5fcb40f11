{{/* What all pods have in common. Takes (list $ ITS-VALUES FS-GROUP). */}}
{{- define "stallbench.pod" -}}
{{- $values := (first .).Values -}}
{{- $own := index . 1 -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ $values.user.uid | int64 }}
  runAsGroup: {{ $values.user.gid | int64 }}
  supplementalGroups: {{ $values.user.supplementalGroups | toJson }}
  {{- with last . }}
  fsGroup: {{ . | int64 }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | toJson }}
  {{- end }}
{{- end }}
nodeSelector: {{ $own.nodeSelector | toJson }}
tolerations: {{ $own.tolerations | toJson }}
{{- end -}}

{{/* A pod that mounts the results. Only the chart's own claim may have its files' group changed. */}}
{{- define "stallbench.resultsPod" -}}
{{- $fsGroup := empty .Values.results.existingClaim | ternary (.Values.user.gid | default 65532) nil -}}
{{ include "stallbench.pod" (list . .Values.coordinator $fsGroup) }}
volumes:
  - name: results
    persistentVolumeClaim:
      claimName: {{ .Values.results.existingClaim | default (printf "%s-results" (include "stallbench.name" .)) | toJson }}
{{- end -}}

{{- define "stallbench.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* A container of our image. It ends in `env`, which the caller goes on with. */}}
{{- define "stallbench.container" -}}
{{- $repository := required "set image.repository to where you pushed the image that deploy/build-image.sh made" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | toJson }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{ include "stallbench.confinement" . }}
env:
  - name: STALLBENCH_TOKEN
    valueFrom:
      secretKeyRef:
        name: {{ .Values.token.existingSecret | default (include "stallbench.run" .) | toJson }}
        key: token
{{- end -}}
