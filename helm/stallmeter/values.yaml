# workload: run a Deployment, by default the demo.
# attach: watch pods that you already have. The notes print the patch that they need.
mode: workload

# The metrics port. It is named "stallmeter" in the pods.
port: 10464

# stallmeter's config file, with all its keys except server.listen and server.bearer_token_file,
# which come from `port` and `tokenSecret`. Device filters reach running pods without a restart.
config:
  devices:
    include: ["*"]
    exclude: []

# A Secret whose key "token" is the bearer token that the endpoint then demands and monitors send.
tokenSecret: ""

# The image of this repository's Dockerfile, for the demo and the sidecar. It is not published:
# build it, then load it into your cluster or push it to your registry.
image:
  repository: localhost/stallmeter
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

attach:
  # Labels that select your pods, in the release's namespace.
  podLabels: {}
  # What to patch, such as deployment/model-server, and its container that serves the metrics.
  owner: ""
  container: ""

workload:
  # embedded: the program serves its own metrics.
  # sidecar: its processes record into shared memory, which a second container serves.
  # The sidecar needs Kubernetes 1.29.
  exporter: embedded
  replicas: 1
  # Your image, with its tag. With no image, command or args, the demo runs.
  image: ""
  command: []
  args: []
  env: []
  ports: []
  resources: {}
  readinessProbe: {}
  volumes: []
  volumeMounts: []
  securityContext:
    allowPrivilegeEscalation: false
    capabilities:
      drop: [ALL]
  # The sidecar reads the store as the same user, or through fsGroup.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
  podLabels: {}
  podAnnotations: {}
  # Empty means that the pods get no API token.
  serviceAccountName: ""
  runtimeClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

sidecar:
  # The most that the shared store may take. It counts as the workload's memory.
  storeSize: 256Mi
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

scrape:
  # annotations (prometheus.io/*), podMonitor, serviceMonitor or none.
  # The monitors need the Prometheus Operator.
  method: annotations
  # These three are for the monitors. `labels` is what your Prometheus selects them by.
  interval: 15s
  labels: {}
  relabelings: []

alerts:
  # A PrometheusRule for this release's pods. It needs the Prometheus Operator.
  enabled: false
  labels: {}
  # The pods' `job` label. Needed only if this chart's monitor does not scrape them.
  job: ""
  # Names of alerts to leave out, such as StallmeterInputBound.
  disabled: []
  # The share of requests that should not fail.
  errorObjective: 0.999
  # The share that should take at most latencySeconds, which must be a bucket's bound.
  latencyObjective: 0.99
  latencySeconds: 1
  # Where you keep docs/alerts.md. Each alert then gets a runbook_url.
  runbookUrl: ""

dashboards:
  # ConfigMaps for Grafana's sidecar. They show every job, so enable them in one release only.
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
  # Grafana's namespace, if its sidecar searches no other.
  namespace: ""
