#!/usr/bin/env python3
"""Writes the dashboards and the alert rules, for plain Prometheus and for the chart."""

import argparse
import json
from pathlib import Path

import devices
import input_pipeline
import overview
import serving
from alerts import Settings, rule_file

CHART_MARKERS = Settings(
    job="@job@",
    error_objective="@errorObjective@",
    latency_objective="@latencyObjective@",
    latency_seconds="@latencySeconds@",
)


def generated_files() -> dict[str, str]:
    files = {
        "dashboards/alerts.yaml": rule_file(Settings()),
        "helm/stallmeter/alerts.yaml": rule_file(CHART_MARKERS),
    }
    for module in (overview, input_pipeline, serving, devices):
        dashboard = module.build()
        files[f"dashboards/{dashboard['uid']}.json"] = json.dumps(dashboard, indent=2) + "\n"
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checkout = Path(__file__).resolve().parents[2]
    parser.add_argument("--root", type=Path, default=checkout, help="default: this checkout")
    root = parser.parse_args().root
    for name, text in generated_files().items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
