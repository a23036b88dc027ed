{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $name := printf "%s-%s" $.Release.Name (base $path | trimSuffix ".json") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "stallmeter.metadata" (merge (dict "root" $ "name" $name) $.Values.dashboards) }}
data:
  {{ base $path }}: {{ $.Files.Get $path | quote }}
{{- end }}
{{- end }}
