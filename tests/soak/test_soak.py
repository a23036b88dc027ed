"""Thread, process, label and config churn under a memory cap, with constant scrapes.

STALLMETER_SOAK_SECONDS sets its length; with -s it prints its figures.
"""

import itertools
import os
import resource
import select
import subprocess
import time

import pytest
from support import formats
from support.hosts import ANY_PORT, resident_bytes
from support.servers import serving
from support.tools import BUILD

SECONDS = int(os.environ.get("STALLMETER_SOAK_SECONDS", "20"))
MEBIBYTE = 2**20
LIMIT = "limits: {series_per_metric: 20}\n"
# None of these changes what is counted by the totals below.
CONFIGS = ["phases: {enabled: false}", "devices: {exclude: gpu}", "bad: key", "labels: {a: b}", ""]


def cap_memory():
    """Private writable memory, thread stacks included."""
    resource.setrlimit(resource.RLIMIT_DATA, (256 * MEBIBYTE, 256 * MEBIBYTE))


@pytest.mark.slow
def test_totals_are_exact_and_memory_is_flat(tmp_path):
    config, staged, store = tmp_path / "config.yaml", tmp_path / "staged.yaml", tmp_path / "store"
    config.write_text(LIMIT)
    variables = {"LISTEN": ANY_PORT, "CONFIG": str(config), "STORE": str(store)}
    environment = {**os.environ, **{f"STALLMETER_{k}": v for k, v in variables.items()}}
    options = {"stdin": subprocess.PIPE, "env": environment, "preexec_fn": cap_memory}
    with serving([BUILD / "bin" / "churner", SECONDS], **options) as host:
        began, counted, sizes = time.monotonic(), 0, []
        for form in itertools.cycle(formats.CONTENT_TYPES):
            if select.select([host.stdout], [], [], 0)[0]:
                break
            elapsed = time.monotonic() - began
            assert elapsed < SECONDS + 120
            staged.write_text(LIMIT + CONFIGS[int(elapsed / 2) % len(CONFIGS)])
            staged.replace(config)
            before, counted = counted, formats.total(formats.scrape(host.url, form), "rounds_total")
            assert counted >= before
            sizes.append((resident_bytes(host.pid) / MEBIBYTE, store.stat().st_blocks / 2048))
        rounds = int(host.stdout.readline())
        final = formats.scrape(host.url)

    middle, last = sizes[len(sizes) // 2], sizes[-1]
    print(f"{rounds} rounds, {len(sizes)} scrapes; resident and store MiB: {middle}, then {last}")
    assert formats.total(final, "rounds_total") == rounds
    for name in ("iterator_fetched_bytes_total", "requests_total", "op_items_total"):
        assert formats.total(final, "stallmeter_" + name) == rounds, name
    for name in ("iterator_active_calls", "requests_active", "device_events_pending"):
        assert formats.total(final, "stallmeter_" + name) == 0, name
    assert last[0] < middle[0] + 4 and last[1] < middle[1] + 1
