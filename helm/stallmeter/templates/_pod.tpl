{{/* What a pod needs to serve metrics: the Deployment has it, and the notes print it as a patch. */}}

{{- define "stallmeter.scrapeAnnotations" -}}
{{- if eq .Values.scrape.method "annotations" -}}
prometheus.io/scrape: "true"
prometheus.io/port: {{ int .Values.port | quote }}
prometheus.io/path: /metrics
{{- end }}
{{- end }}

{{- define "stallmeter.port" -}}
- name: stallmeter
  containerPort: {{ int .Values.port }}
{{- end }}

{{- define "stallmeter.configEnv" -}}
- name: STALLMETER_CONFIG
  value: /etc/stallmeter/config.yaml
{{- end }}

{{/* The whole folder is mounted, since a file mounted by subPath is never updated. */}}
{{- define "stallmeter.configMount" -}}
- name: stallmeter-config
  mountPath: /etc/stallmeter
  readOnly: true
{{- end }}

{{- define "stallmeter.configVolume" -}}
- name: stallmeter-config
  projected:
    sources:
      - configMap:
          name: {{ include "stallmeter.name" . | quote }}
      {{- with .Values.tokenSecret }}
      - secret:
          name: {{ quote . }}
          items: [{key: token, path: token}]
      {{- end }}
{{- end }}
