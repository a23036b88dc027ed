# yaml-language-server: $schema=schema.json
# A model server in a pod.

server:
  listen: 0.0.0.0:10464      # Prometheus scrapes from outside the pod

devices:
  include: [GPU]
  exclude: ["cuda:3"]        # say, a card that another team uses

buckets:                     # a bound at the objective, 200 ms, makes its error budget exact
  stallmeter_request_duration_seconds: [0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 2.5, 10]
