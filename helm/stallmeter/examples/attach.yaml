# Watches the pods of a Deployment that you already have. Change the three names to yours.
mode: attach
attach:
  podLabels:
    app: model-server
  owner: deployment/model-server
  container: server
