{{/* The config file: the `config` values that are not null, and the chart's own server keys. */}}
{{- define "stallmeter.config" -}}
{{- $config := dict -}}
{{- range $section, $keys := .Values.config -}}
{{- if $keys }}{{ $_ := set $config $section $keys }}{{ end -}}
{{- end -}}
{{- range $key, $instead := dict "listen" "port" "bearer_token_file" "tokenSecret" -}}
{{- if dig "server" $key "" $config -}}
{{- fail (printf "config.server.%s is set by the chart: set %s instead" $key $instead) -}}
{{- end -}}
{{- end -}}
{{- $server := dict "listen" (printf "0.0.0.0:%d" (int .Values.port)) -}}
{{- if .Values.tokenSecret -}}
{{- $_ := set $server "bearer_token_file" "/etc/stallmeter/token" -}}
{{- end -}}
{{- set $config "server" $server | toYaml -}}
{{- end }}
