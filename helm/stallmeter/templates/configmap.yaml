apiVersion: v1
kind: ConfigMap
{{ include "stallmeter.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- include "stallmeter.config" . | nindent 4 }}
