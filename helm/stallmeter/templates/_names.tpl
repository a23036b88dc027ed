{{- define "stallmeter.name" -}}
{{- $name := ternary .Release.Name (printf "%s-stallmeter" .Release.Name) (contains "stallmeter" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/* The `job` label that the monitors give and the rules select. */}}
{{- define "stallmeter.job" -}}
{{ .Release.Namespace }}/{{ include "stallmeter.name" . }}
{{- end }}

{{- define "stallmeter.releaseLabels" -}}
app.kubernetes.io/name: stallmeter
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Selects the pods that serve metrics. */}}
{{- define "stallmeter.podSelector" -}}
{{- if eq .Values.mode "attach" -}}
{{ toYaml .Values.attach.podLabels }}
{{- else -}}
{{ include "stallmeter.releaseLabels" . }}
{{- end }}
{{- end }}

{{/* Takes a dict: `root`, and optionally `name`, `namespace`, `labels` and `annotations`. */}}
{{- define "stallmeter.metadata" -}}
{{- $labels := include "stallmeter.releaseLabels" .root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" .root.Chart.AppVersion -}}
metadata:
  name: {{ .name | default (include "stallmeter.name" .root) | quote }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  labels: {{- merge $labels (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
