{{- if .Values.alerts.enabled }}
{{- $alerts := .Values.alerts }}
{{- if not (or $alerts.job (hasSuffix "Monitor" .Values.scrape.method)) }}
{{- fail "alerts.job is needed unless scrape.method is podMonitor or serviceMonitor" }}
{{- end }}

{{- /* Classic histograms know only their bounds: with another, the alert could never fire. */}}
{{- $seconds := float64 $alerts.latencySeconds | toString }}
{{- $bounds := list }}
{{- $usual := list 0.001 0.0025 0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 5 10 25 50 100 250 500 1000 }}
{{- $config := include "stallmeter.config" . | fromYaml }}
{{- range dig "buckets" "stallmeter_request_duration_seconds" $usual $config | toStrings }}
{{- $bounds = append $bounds (float64 . | toString) }}
{{- end }}
{{- if not (has $seconds $bounds) }}
{{- fail (printf "alerts.latencySeconds is %s, which is not a bucket's bound: %s" $seconds (join ", " $bounds)) }}
{{- end }}

{{- $file := .Files.Get "alerts.yaml"
      | replace "@job@" ($alerts.job | default (include "stallmeter.job" .))
      | replace "@errorObjective@" (toString $alerts.errorObjective)
      | replace "@latencyObjective@" (toString $alerts.latencyObjective)
      | replace "@latencySeconds@" $seconds
      | fromYaml }}
{{- $group := first $file.groups }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if and .alert $alerts.runbookUrl }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $alerts.runbookUrl (lower .alert)) }}
{{- end }}
{{- if not (has .alert $alerts.disabled) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "stallmeter.metadata" (dict "root" . "labels" $alerts.labels) }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
