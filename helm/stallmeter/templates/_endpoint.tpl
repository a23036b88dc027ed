{{/* The endpoint of either monitor. The dashboards then name pods, not addresses. */}}
{{- define "stallmeter.endpoint" -}}
- port: stallmeter
  path: /metrics
  interval: {{ .Values.scrape.interval }}
  {{- with .Values.tokenSecret }}
  authorization:
    credentials: {name: {{ quote . }}, key: token}
  {{- end }}
  relabelings:
    - action: replace
      targetLabel: job
      replacement: {{ include "stallmeter.job" . }}
    - action: replace
      targetLabel: instance
      sourceLabels: [__meta_kubernetes_pod_name]
    {{- with .Values.scrape.relabelings }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
