"""Grafana's JSON model: panels, variables and their layout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from promql import Scope

Json = dict[str, Any]

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
SELECTED = Scope(('job=~"$job"', 'instance=~"$instance"'))
TAG = "stallmeter"
GRID_WIDTH = 24
HEIGHTS = {"stat": 4, "table": 7}
DEFAULT_HEIGHT = 8

_HOVER = {"mode": "multi", "sort": "desc"}


def legend(*labels: str) -> str:
    return " ".join(f"{{{{{label}}}}}" for label in labels)


def named_values(names: Mapping[int, tuple[str, str]]) -> Json:
    """Field settings that show each number as a (text, colour)."""
    options = {str(value): {"text": text, "color": color} for value, (text, color) in names.items()}
    return {"mappings": [{"type": "value", "options": options}]}


def red_from(limit: float) -> Json:
    steps = [{"color": "green", "value": None}, {"color": "red", "value": limit}]
    return {"color": {"mode": "thresholds"}, "thresholds": {"mode": "absolute", "steps": steps}}


def _panel(
    kind: str, title: str, about: str, targets: Sequence[Json], field: Json, options: Json
) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": DATASOURCE,
        "targets": [
            {"refId": chr(ord("A") + index), "datasource": DATASOURCE, **target}
            for index, target in enumerate(targets)
        ],
        "fieldConfig": {"defaults": field, "overrides": []},
        "options": options,
    }


def _instant(query: str) -> Json:
    return {"expr": query, "instant": True, "range": False}


def _legend_box(*, shown: bool) -> Json:
    return {"showLegend": shown, "displayMode": "list", "placement": "bottom", "calcs": []}


def stat(title: str, about: str, unit: str, query: str, field: Json | None = None) -> Json:
    options = {
        "reduceOptions": {"calcs": ["lastNotNull"]},
        "colorMode": "background" if field else "none",
        "graphMode": "none",
        "justifyMode": "auto",
        "orientation": "auto",
        "textMode": "value",
        "wideLayout": True,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
    }
    # A ratio or quantile of no observations is NaN.
    blank = {"match": "nan", "result": {"text": "no traffic", "color": "transparent"}}
    settings = {"unit": unit, "mappings": [{"type": "special", "options": blank}], **(field or {})}
    return _panel("stat", title, about, [_instant(query)], settings, options)


def graph(
    title: str, about: str, unit: str, lines: Mapping[str, str], *, stacked: bool = False
) -> Json:
    """`lines` maps each legend to its query."""
    custom = {
        "fillOpacity": 40 if stacked else 8,
        "showPoints": "never",
        "stacking": {"mode": "normal" if stacked else "none"},
    }
    field = {"unit": unit, "min": 0, "color": {"mode": "palette-classic"}, "custom": custom}
    targets = [{"expr": query, "legendFormat": name} for name, query in lines.items()]
    options = {"legend": _legend_box(shown=True), "tooltip": _HOVER}
    return _panel("timeseries", title, about, targets, field, options)


def graph_by(title: str, about: str, unit: str, query: str, labels: Sequence[str]) -> Json:
    return graph(title, about, unit, {legend(*labels): query})


def percentiles(title: str, about: str, scope: Scope, histogram: str, *by: str) -> Json:
    lines = {
        f"p{level} {legend(*by)}": scope.quantile(level / 100, histogram, *by)
        for level in (50, 90, 99)
    }
    return graph(title, about, "s", lines)


def heatmap(title: str, about: str, scope: Scope, histogram: str) -> Json:
    # The two forms come back in different shapes, so one query cannot hold both.
    targets: list[Json] = [
        {"expr": scope.rate(histogram), "format": "time_series"},
        {
            "expr": scope.rate(f"{histogram}_bucket", "le"),
            "format": "heatmap",
            "legendFormat": legend("le"),
        },
    ]
    options = {
        "calculate": False,
        "cellGap": 1,
        "cellValues": {"unit": "ops"},
        "color": {
            "mode": "scheme",
            "scheme": "Oranges",
            "fill": "dark-orange",
            "exponent": 0.5,
            "steps": 64,
            "reverse": False,
        },
        "exemplars": {"color": "blue"},
        "filterValues": {"le": 1e-9},
        "legend": {"show": True},
        "showValue": "never",
        "tooltip": {"mode": "single"},
        "yAxis": {"unit": "s"},
    }
    panel = _panel(
        "heatmap",
        title,
        about,
        [{**target, "exemplar": True} for target in targets],
        {"unit": "ops"},
        options,
    )
    return {**panel, "maxDataPoints": 80}


def timeline(title: str, about: str, query: str, labels: Sequence[str], states: Json) -> Json:
    options = {
        "legend": _legend_box(shown=False),
        "tooltip": {"mode": "single", "sort": "none"},
        "mergeValues": True,
        "rowHeight": 0.9,
        "showValue": "auto",
        "perPage": 20,
    }
    # With colours from thresholds, the default, the panel would ignore the named values.
    field = {"unit": "none", "color": {"mode": "fixed"}, "custom": {"fillOpacity": 80}, **states}
    target = {"expr": query, "legendFormat": legend(*labels)}
    return _panel("state-timeline", title, about, [target], field, options)


@dataclass(frozen=True)
class ValueColumn:
    """Shows a table's values as coloured states, highest first."""

    title: str
    states: Json


def table(
    title: str,
    about: str,
    query: str,
    labels: Sequence[str],
    value: ValueColumn | None = None,
    empty: str = "None",
) -> Json:
    """One row a series, with a column for each of `labels` that some series has."""
    columns = [value.title, *labels] if value else list(labels)
    options: Json = {"frameIndex": 0, "showHeader": True, "cellHeight": "sm"}
    target = {**_instant(query), "format": "table"}
    panel = _panel("table", title, about, [target], {"unit": "none", "noValue": empty}, options)
    organize = {
        "excludeByName": {"Time": True, "Value": value is None},
        "indexByName": {name: index for index, name in enumerate(["Value", *labels])},
        "renameByName": {"Value": columns[0]} if value else {},
    }
    panel["transformations"] = [{"id": "organize", "options": organize}]
    overrides = panel["fieldConfig"]["overrides"]
    overrides.append(_override("instance", {"links": _instance_links()}))
    if value:
        options["sortBy"] = [{"displayName": value.title, "desc": True}]
        coloured = {**value.states, "custom.cellOptions": {"type": "color-background"}}
        overrides.append(_override(value.title, coloured))
    return panel


def _override(column: str, properties: Json) -> Json:
    return {
        "matcher": {"id": "byName", "options": column},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def uid(title: str) -> str:
    return f"{TAG}-{title.lower().replace(' ', '-')}"


def _instance_links() -> list[Json]:
    state = "${datasource:queryparam}&${job:queryparam}&${__url_time_range}"
    instance = "var-instance=${__value.text:percentencode}"
    return [
        {"title": f"{title} of this instance", "url": f"/d/{uid(title)}?{state}&{instance}"}
        for title in ("Input pipeline", "Serving", "Devices")
    ]


def variable(label: str, series: str, everything: str = ".*") -> Json:
    """A choice among the values that `label` has in `series`."""
    return {
        "type": "query",
        "name": label,
        "label": label.capitalize(),
        "datasource": DATASOURCE,
        "query": f"label_values({series}, {label})",
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": everything,
        "current": {"text": "All", "value": "$__all"},
    }


def _lay_out(rows: Sequence[str | Sequence[Json]]) -> Iterator[Json]:
    top = 0
    for row in rows:
        if isinstance(row, str):
            position = {"x": 0, "y": top, "w": GRID_WIDTH, "h": 1}
            yield dict(type="row", title=row, collapsed=False, panels=[], gridPos=position)
            top += 1
            continue
        width = GRID_WIDTH // len(row)
        height = max(HEIGHTS.get(panel["type"], DEFAULT_HEIGHT) for panel in row)
        for index, panel in enumerate(row):
            yield {**panel, "gridPos": {"x": index * width, "y": top, "w": width, "h": height}}
        top += height


def dashboard(
    title: str, about: str, variables: Sequence[Json], rows: Sequence[str | Sequence[Json]]
) -> Json:
    """Each of `rows` is a heading, or panels that share the page's width."""
    shared_variables = [
        {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"},
        variable("job", "stallmeter_build_info", everything=".+"),
        # Pushed series may have no instance, so "All" matches the empty one too.
        variable("instance", 'stallmeter_build_info{job=~"$job"}'),
    ]
    siblings = {
        "type": "dashboards",
        "title": TAG,
        "tags": [TAG],
        "includeVars": True,
        "keepTime": True,
        "asDropdown": False,
        "targetBlank": False,
        "icon": "dashboard",
        "tooltip": "",
    }
    return {
        "uid": uid(title),
        "title": f"{TAG} / {title}",
        "description": about,
        "tags": [TAG],
        "schemaVersion": 39,
        "editable": False,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-30m", "to": "now"},
        "links": [siblings],
        "templating": {"list": [*shared_variables, *variables]},
        "panels": [{"id": number, **panel} for number, panel in enumerate(_lay_out(rows), 1)],
    }
