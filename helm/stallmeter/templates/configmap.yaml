{{- range $key, $instead := dict "listen" "port" "bearer_token_file" "tokenSecret" }}
{{- if dig "server" $key "" ($.Values.config | default dict) }}
{{- fail (printf "config.server.%s is set by the chart: set %s instead" $key $instead) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "stallmeter.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- include "stallmeter.config" . | nindent 4 }}
