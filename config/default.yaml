# yaml-language-server: $schema=schema.json
# Every key, at its default. Name the file in STALLMETER_CONFIG or --config, and check it with
# `stallmeter check-config`. A running process takes up a change within 5 seconds.

server:
  listen: 127.0.0.1:10464    # port 0 picks a free one; a change needs a restart
  bearer_token_file: ""      # if set, everything but /healthz needs the token in this file

devices:                     # filters device events; exclude wins
  include: ["*"]             # each entry is a type, a name, a glob or a UUID
  exclude: []

iterators:
  devices:                   # filters iterators; a device-side one repeats its host's data
    include: [CPU]
    exclude: []

pipelines:
  sample_interval: 100ms     # how often queues are read
  history: 10m               # how much of that is kept, for window queries and saving

phases:
  enabled: true
  log: false                 # also log each lap

diagnosis:
  window: 1m                 # how far back a verdict looks
  stall_after: 1m            # open work with no progress for this long is stalled

push:
  url: ""                    # a Pushgateway, such as http://localhost:9091
  job: stallmeter
  grouping: {}               # more labels for the group; instance is the host's name unless set here
  interval: 15s
  timeout: 2s                # the longest that a dead gateway holds up the exit

labels: {}                   # added to every series

buckets: {}                  # full metric name: list of upper bounds; a change needs a restart

limits:
  series_per_metric: 2000    # in each process; the rest add up in one series, overflow="true"
