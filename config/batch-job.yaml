# yaml-language-server: $schema=schema.json
# A training job that may end before Prometheus comes by.

push:
  url: http://localhost:9091
  job: nightly-training

diagnosis:
  stall_after: 10m           # its checkpoints take minutes

labels:
  experiment: baseline
