"""Work on accelerators, beside what dcgm-exporter says of the same GPUs."""

import common_panels as common
from grafana import SELECTED, Json, dashboard, graph, graph_by, heatmap, legend, table, variable

DEVICES = SELECTED.where('device=~"$device"')
OPS = DEVICES.where('op=~"$op"')
# A user event's one interval, `duration`, serves as its `executing`.
EXECUTING = OPS.where('interval=~"executing|duration"')
EVENT = "device_event_duration_seconds"
PHASE = "phase_duration_seconds"


def _execution() -> list[Json]:
    share = graph_by(
        "Device time by op",
        "Seconds of execution a second, added over the selected devices.",
        "short",
        EXECUTING.sum_rate(EVENT, "op"),
        ("op",),
    )
    times = graph(
        "Execution time",
        "How long one event of each op executes.",
        "s",
        {
            f"mean {legend('op')}": EXECUTING.mean(EVENT, "op"),
            f"p99 {legend('op')}": EXECUTING.quantile(0.99, EVENT, "op"),
        },
    )
    distribution = heatmap(
        "Execution time distribution", "Events of the selected ops, by duration.", EXECUTING, EVENT
    )
    return [share, times, distribution]


def _flow() -> list[Json]:
    waits = graph_by(
        "Wait before execution",
        "Mean time from queued to submitted (submission), and from there to started (starting). "
        "OpenCL reports these; CUDA does not.",
        "s",
        OPS.where('interval=~"submission|starting"').mean(EVENT, "interval", "op"),
        ("interval", "op"),
    )
    outcomes = graph_by(
        "Events",
        "Finished events a second, by outcome.",
        "ops",
        OPS.rate("device_events_total", "outcome", "op"),
        ("outcome", "op"),
    )
    pending = graph_by(
        "Pending events",
        "Events that are tracked and not yet finished.",
        "short",
        OPS.sum("device_events_pending", "device", "instance"),
        ("device", "instance"),
    )
    return [waits, outcomes, pending]


def _from_dcgm(title: str, about: str, unit: str, metric: str) -> Json:
    """Indexes differ between a container and its node, so only the UUID identifies a GPU."""
    theirs = f'max by (uuid) (label_replace({metric}, "uuid", "$1", "UUID", "(.+)"))'
    ours = DEVICES.max("device_info", "uuid", "device", "instance")
    return graph_by(
        title,
        f"{about} Covers all users of the GPU. Empty without dcgm-exporter, and for MIG instances.",
        unit,
        f"{ours} * on (uuid) group_left () {theirs}",
        ("device", "instance"),
    )


def _dcgm() -> list[Json]:
    return [
        _from_dcgm(
            "GPU utilisation",
            "Share of time with a kernel running.",
            "percent",
            "DCGM_FI_DEV_GPU_UTIL",
        ),
        _from_dcgm("GPU memory", "Frame buffer in use.", "mbytes", "DCGM_FI_DEV_FB_USED"),
        _from_dcgm("GPU power", "Power drawn.", "watt", "DCGM_FI_DEV_POWER_USAGE"),
        _from_dcgm("GPU temperature", "Core temperature.", "celsius", "DCGM_FI_DEV_GPU_TEMP"),
    ]


def _phases() -> list[Json]:
    by = ("op", "phase")
    return [
        graph_by("Mean phase time", "Each lap of each op.", "s", SELECTED.mean(PHASE, *by), by),
        graph_by(
            "p99 phase time",
            "The slow laps of each op.",
            "s",
            SELECTED.quantile(0.99, PHASE, *by),
            by,
        ),
    ]


def build() -> Json:
    labels = ("device", "name", "uuid", *common.TABLE_PLACE)
    inventory = table(
        "Devices",
        "The hardware behind each device label.",
        DEVICES.max("device_info", *labels),
        labels,
        empty="-",
    )
    return dashboard(
        "Devices",
        "How busy each accelerator is, and with which ops.",
        [
            variable("device", SELECTED.series("device_events_pending")),
            variable("op", DEVICES.series("device_events_pending")),
        ],
        [
            [common.device_busy(DEVICES), inventory],
            "Ops",
            _execution(),
            _flow(),
            "The same GPUs in dcgm-exporter",
            _dcgm(),
            "Phases",
            _phases(),
        ],
    )
