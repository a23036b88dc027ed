{{- if eq .Values.scrape.method "serviceMonitor" -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "stallmeter.metadata" (dict "root" . "labels" .Values.scrape.labels) }}
spec:
  selector:
    matchLabels: {{- include "stallmeter.releaseLabels" . | nindent 6 }}
  endpoints: {{- include "stallmeter.endpoint" . | nindent 4 }}
{{- end }}
