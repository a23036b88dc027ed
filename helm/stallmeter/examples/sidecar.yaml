# Serves the metrics from a second container, which goes on while the workload hangs or restarts.
workload:
  exporter: sidecar
