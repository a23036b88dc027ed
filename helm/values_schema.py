#!/usr/bin/env python3
"""Prints the chart's values.schema.json, which has the config file's own schema inside it."""

import json
import re
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
STRING: Schema = {"type": "string"}
NAME: Schema = {"type": "string", "minLength": 1}
BOOLEAN: Schema = {"type": "boolean"}
OBJECT: Schema = {"type": "object"}
LABELS: Schema = {"type": "object", "additionalProperties": STRING}
# `helm --set` gives a fraction as a string.
SHARE: Schema = {
    "type": ["number", "string"],
    "exclusiveMinimum": 0,
    "exclusiveMaximum": 1,
    "pattern": r"^0\.\d*[1-9]\d*$",
}
SECONDS: Schema = {"type": ["number", "string"], "pattern": r"^\d+(\.\d+)?$"}


def closed(**properties: Schema) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def one_of(*values: str) -> Schema:
    return {"enum": list(values)}


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def matching(pattern: str) -> Schema:
    return {"type": "string", "pattern": pattern}


def integer(lowest: int, highest: int) -> Schema:
    return {"type": "integer", "minimum": lowest, "maximum": highest}


KUBERNETES_NAME = matching("^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$")


def workload() -> Schema:
    # The API server checks what is inside Kubernetes' own types.
    lists = dict.fromkeys(
        ("env", "ports", "volumes", "volumeMounts", "tolerations"), list_of(OBJECT)
    )
    objects = dict.fromkeys(
        ("resources", "readinessProbe", "securityContext", "podSecurityContext", "affinity"), OBJECT
    )
    return closed(
        exporter=one_of("embedded", "sidecar"),
        replicas=integer(0, 100_000),
        image=STRING,
        command=list_of(STRING),
        args=list_of(STRING),
        podLabels=LABELS,
        podAnnotations=LABELS,
        nodeSelector=LABELS,
        serviceAccountName=KUBERNETES_NAME,
        runtimeClassName=KUBERNETES_NAME,
        **lists,
        **objects,
    )


def alerts() -> Schema:
    names = re.findall(r"- alert: (\w+)", (ROOT / "dashboards" / "alerts.yaml").read_text())
    return closed(
        enabled=BOOLEAN,
        labels=LABELS,
        job=matching(r'^[^"\\\n]*$'),
        disabled=list_of(one_of(*names)),
        errorObjective=SHARE,
        latencyObjective=SHARE,
        latencySeconds=SECONDS,
        runbookUrl=matching("^(https?://[^ #]+)?$"),
    )


def without_lookahead(schema: Schema) -> Schema:
    """The same rule for Helm, whose regular expressions cannot look ahead."""
    if match := re.fullmatch(r"\^\(\?!(\w+)\)(.*)", schema.get("pattern", "")):
        return {"allOf": [{**schema, "pattern": f"^{match[2]}"}, {"not": matching(f"^{match[1]}")}]}
    return schema


def values() -> Schema:
    config_text = (ROOT / "config" / "schema.json").read_text()
    config = json.loads(config_text, object_hook=without_lookahead)
    schema = closed(
        mode=one_of("workload", "attach"),
        port=integer(1, 65535),
        config=closed(**config["properties"]),
        tokenSecret=KUBERNETES_NAME,
        image=closed(
            repository=NAME, tag=STRING, pullPolicy=one_of("Always", "IfNotPresent", "Never")
        ),
        imagePullSecrets=list_of(closed(name=NAME)),
        attach=closed(
            podLabels=LABELS,
            owner=matching(r"^([A-Za-z.]+/[a-z0-9][-a-z0-9.]*)?$"),
            container=KUBERNETES_NAME,
        ),
        workload=workload(),
        sidecar=closed(storeSize=matching(r"^[1-9]\d*[MG]i$"), resources=OBJECT),
        scrape=closed(
            method=one_of("annotations", "podMonitor", "serviceMonitor", "none"),
            interval=matching(r"^[1-9]\d*(ms|s|m)$"),
            labels=LABELS,
            relabelings=list_of(OBJECT),
        ),
        alerts=alerts(),
        dashboards=closed(
            enabled=BOOLEAN, labels=LABELS, annotations=LABELS, namespace=KUBERNETES_NAME
        ),
        # Helm gives these to a chart that is another's dependency.
        **{"global": OBJECT},
    )
    # An empty selector would scrape every pod in the namespace.
    attach = {"podLabels": {"minProperties": 1}, "owner": NAME, "container": NAME}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **schema,
        "definitions": config["definitions"],
        "if": {"properties": {"mode": {"const": "attach"}}},
        "then": {"properties": {"attach": {"properties": attach, "required": list(attach)}}},
    }


if __name__ == "__main__":
    print(json.dumps(values(), indent=2))
