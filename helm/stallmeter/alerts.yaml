# Written by dashboards/source/generate.py.
groups:
  - name: stallmeter
    rules:
      - record: model:stallmeter_requests_failed:ratio_rate1h
        expr: |-
          sum by (job, namespace, model) (rate(stallmeter_requests_total{job="@job@", outcome=~"error|timeout|lost"}[1h])) / sum by (job, namespace, model) (rate(stallmeter_requests_total{job="@job@", outcome=~"ok|error|timeout|lost"}[1h]))
      - record: model:stallmeter_requests_failed:ratio_rate5m
        expr: |-
          sum by (job, namespace, model) (rate(stallmeter_requests_total{job="@job@", outcome=~"error|timeout|lost"}[5m])) / sum by (job, namespace, model) (rate(stallmeter_requests_total{job="@job@", outcome=~"ok|error|timeout|lost"}[5m]))
      - record: model:stallmeter_requests_failed:ratio_rate6h
        expr: |-
          sum by (job, namespace, model) (rate(stallmeter_requests_total{job="@job@", outcome=~"error|timeout|lost"}[6h])) / sum by (job, namespace, model) (rate(stallmeter_requests_total{job="@job@", outcome=~"ok|error|timeout|lost"}[6h]))
      - record: model:stallmeter_requests_failed:ratio_rate30m
        expr: |-
          sum by (job, namespace, model) (rate(stallmeter_requests_total{job="@job@", outcome=~"error|timeout|lost"}[30m])) / sum by (job, namespace, model) (rate(stallmeter_requests_total{job="@job@", outcome=~"ok|error|timeout|lost"}[30m]))
      - record: model:stallmeter_requests_slow:ratio_rate1h
        expr: |-
          1 - (histogram_fraction(0, @latencySeconds@, sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds{job="@job@", outcome="ok"}[1h])))
          or sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds_bucket{job="@job@", outcome="ok", le=~"@latencySeconds@([.]0)?"}[1h])) / sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds_count{job="@job@", outcome="ok"}[1h])))
      - record: model:stallmeter_requests_slow:ratio_rate5m
        expr: |-
          1 - (histogram_fraction(0, @latencySeconds@, sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds{job="@job@", outcome="ok"}[5m])))
          or sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds_bucket{job="@job@", outcome="ok", le=~"@latencySeconds@([.]0)?"}[5m])) / sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds_count{job="@job@", outcome="ok"}[5m])))
      - record: model:stallmeter_requests_slow:ratio_rate6h
        expr: |-
          1 - (histogram_fraction(0, @latencySeconds@, sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds{job="@job@", outcome="ok"}[6h])))
          or sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds_bucket{job="@job@", outcome="ok", le=~"@latencySeconds@([.]0)?"}[6h])) / sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds_count{job="@job@", outcome="ok"}[6h])))
      - record: model:stallmeter_requests_slow:ratio_rate30m
        expr: |-
          1 - (histogram_fraction(0, @latencySeconds@, sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds{job="@job@", outcome="ok"}[30m])))
          or sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds_bucket{job="@job@", outcome="ok", le=~"@latencySeconds@([.]0)?"}[30m])) / sum by (job, namespace, model) (rate(stallmeter_request_duration_seconds_count{job="@job@", outcome="ok"}[30m])))
      - alert: StallmeterStalled
        expr: |-
          (stallmeter_verdict{job="@job@", verdict="stalled"} == 1
          unless on (job, instance, rank, subject) (stallmeter_cause{job="@job@", cause=~"some_requests|between_epochs"}
            unless ((stallmeter_cause{job="@job@", cause="between_epochs"} == 1 unless (stallmeter_cause{job="@job@", cause="between_epochs", rank!=""} and on (job, namespace) stallmeter_loop_idle_seconds{job="@job@", rank!=""} < 30)) and on (job, instance, rank) stallmeter_training{job="@job@"} == 1)))
          unless on (job, instance) time() - push_time_seconds{job="@job@"} > 600
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} has open work and makes no progress."
          runbook: docs/alerts.md#stallmeterstalled
      - alert: StallmeterRequestsStuck
        expr: |-
          (stallmeter_cause{job="@job@", cause="some_requests"} == 1)
          unless on (job, instance) time() - push_time_seconds{job="@job@"} > 600
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} has requests that make no progress, while others finish."
          runbook: docs/alerts.md#stallmeterrequestsstuck
      - alert: StallmeterIdleBetweenEpochs
        expr: |-
          ((stallmeter_cause{job="@job@", cause="between_epochs"} == 1 unless (stallmeter_cause{job="@job@", cause="between_epochs", rank!=""} and on (job, namespace) stallmeter_loop_idle_seconds{job="@job@", rank!=""} < 30))
          unless on (job, instance, rank) stallmeter_training{job="@job@"} == 1)
          unless on (job, instance) time() - push_time_seconds{job="@job@"} > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} has done nothing since its last epoch."
          runbook: docs/alerts.md#stallmeteridlebetweenepochs
      - alert: StallmeterFailing
        expr: |-
          (stallmeter_verdict{job="@job@", verdict="failing"} == 1)
          unless on (job, instance) time() - push_time_seconds{job="@job@"} > 600
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} fails 5% of its work or more."
          runbook: docs/alerts.md#stallmeterfailing
      - alert: StallmeterBacklog
        expr: |-
          (stallmeter_verdict{job="@job@", verdict="backlogged"} == 1)
          unless on (job, instance) time() - push_time_seconds{job="@job@"} > 600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} gets more requests than it can serve."
          runbook: docs/alerts.md#stallmeterbacklog
      - alert: StallmeterErrorBurn
        expr: |-
          ((model:stallmeter_requests_failed:ratio_rate1h{job="@job@"} > 14.4 * (1 - @errorObjective@)
            and model:stallmeter_requests_failed:ratio_rate5m{job="@job@"} > 14.4 * (1 - @errorObjective@))
          or (model:stallmeter_requests_failed:ratio_rate6h{job="@job@"} > 6 * (1 - @errorObjective@)
            and model:stallmeter_requests_failed:ratio_rate30m{job="@job@"} > 6 * (1 - @errorObjective@)))
          and sum by (job, namespace, model) (increase(stallmeter_requests_total{job="@job@", outcome=~"error|timeout|lost"}[6h])) >= 5
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.model }} fail."
          runbook: docs/alerts.md#stallmetererrorburn
      - alert: StallmeterLatencyBurn
        expr: |-
          (model:stallmeter_requests_slow:ratio_rate1h{job="@job@"} > 14.4 * (1 - @latencyObjective@)
            and model:stallmeter_requests_slow:ratio_rate5m{job="@job@"} > 14.4 * (1 - @latencyObjective@))
          or (model:stallmeter_requests_slow:ratio_rate6h{job="@job@"} > 6 * (1 - @latencyObjective@)
            and model:stallmeter_requests_slow:ratio_rate30m{job="@job@"} > 6 * (1 - @latencyObjective@))
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.model }} take over @latencySeconds@ s."
          runbook: docs/alerts.md#stallmeterlatencyburn
      - alert: StallmeterInputBound
        expr: |-
          (stallmeter_verdict{job="@job@", verdict="input_bound"} == 1)
          unless on (job, instance) time() - push_time_seconds{job="@job@"} > 600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} is limited by its input."
          runbook: docs/alerts.md#stallmeterinputbound
      - alert: StallmeterStraggler
        expr: |-
          (stallmeter_straggler{job="@job@"} == 1
          or stallmeter_input_wait_ratio{job="@job@", rank!=""} - on (job, namespace, subject) group_left () (min by (job, namespace, subject) (stallmeter_input_wait_ratio{job="@job@", rank!=""}) and count by (job, namespace, subject) (stallmeter_input_wait_ratio{job="@job@", rank!=""}) == 2
          or quantile by (job, namespace, subject) (0.5, stallmeter_input_wait_ratio{job="@job@", rank!=""})) > 0.1 unless on (job, namespace, subject, rank) stallmeter_verdict{job="@job@", verdict="device_bound"} == 1)
          unless on (job, instance) time() - push_time_seconds{job="@job@"} > 600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} waits for input more than the other ranks."
          runbook: docs/alerts.md#stallmeterstraggler
      - alert: StallmeterTargetDown
        expr: |-
          up{job="@job@"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/alerts.md#stallmetertargetdown
      - alert: StallmeterMetricsDropped
        expr: |-
          increase(stallmeter_dropped_total{job="@job@"}[15m]) > 0
          or (stallmeter_dropped_total{job="@job@"} > 0 unless stallmeter_dropped_total{job="@job@"} offset 15m)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} drops metrics: {{ $labels.reason }}."
          runbook: docs/alerts.md#stallmetermetricsdropped
      - alert: StallmeterReloadFailed
        expr: |-
          (stallmeter_config_last_reload_successful{job="@job@"} == 0)
          unless on (job, instance) time() - push_time_seconds{job="@job@"} > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused its changed config and keeps the last good one."
          runbook: docs/alerts.md#stallmeterreloadfailed
