{{/* Fit for a Service, and short enough for every suffix, whatever the release is called. */}}
{{- define "stallbench.name" -}}
{{- $name := printf "stallbench-%s" .Release.Name -}}
{{- if or (gt (len $name) 40) (contains "." $name) -}}
{{- printf "%s-%s" ($name | replace "." "-" | trunc 33) (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{/* A Job can't be changed or run again, so each revision is a run with objects of its own. */}}
{{- define "stallbench.run" -}}
{{- printf "%s-%d" (include "stallbench.name" .) .Release.Revision -}}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "stallbench.labels" -}}
app.kubernetes.io/name: stallbench
app.kubernetes.io/instance: {{ (first .).Release.Name | toJson }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* One user's word as an argument, in which Kubernetes would otherwise expand $(NAME). */}}
{{- define "stallbench.word" -}}
{{- . | replace "$" "$$" | toJson -}}
{{- end -}}
