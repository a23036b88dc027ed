apiVersion: v2
name: stallmeter
description: Config, scraping, alerts and dashboards for pods that record stallmeter metrics
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [prometheus, grafana, gpu, machine-learning]
