# Add this to either mode. kube-prometheus-stack selects monitors and rules by its own release's
# name, so change `release` if you installed it under another.
scrape:
  method: podMonitor
  labels:
    release: kube-prometheus-stack
alerts:
  enabled: true
  labels:
    release: kube-prometheus-stack
dashboards:
  enabled: true
