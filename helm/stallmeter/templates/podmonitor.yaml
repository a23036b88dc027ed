{{- if eq .Values.scrape.method "podMonitor" -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "stallmeter.metadata" (dict "root" . "labels" .Values.scrape.labels) }}
spec:
  selector:
    matchLabels: {{- include "stallmeter.podSelector" . | nindent 6 }}
  podMetricsEndpoints: {{- include "stallmeter.endpoint" . | nindent 4 }}
{{- end }}
