"""What the Python package costs: beside prometheus_client, on a fetch, and to a training loop."""

import collections
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit

REPEATS = 31


def medians(works, count):
    """Nanoseconds for each of the `count` things that each work does, over interleaved repeats."""
    times = collections.defaultdict(list)
    for _ in range(REPEATS):
        for name, work in works.items():
            start = time.thread_time_ns()
            work()
            times[name].append((time.thread_time_ns() - start) / count)
    return {name: statistics.median(each) for name, each in times.items()}


def loop(statement, values, **names):
    """Runs `statement` for each `value`, with no call of its own round it."""
    setup = "; ".join(f"{name} = names['{name}']" for name in names)
    timer = timeit.Timer(
        f"for value in values: {statement}", setup, globals={"values": values, "names": names}
    )
    return lambda: timer.timeit(1)


def recorded(name, **labels):
    import stallmeter
    from support.metrics import Metrics

    return Metrics(stallmeter.scrape()[0].decode()).total(name, **labels)


def report_metrics():
    import prometheus_client as peer
    import stallmeter

    bounds = [m * 10.0**e for e in range(-6, 2) for m in (1, 2.5, 5)]
    amounts = [1 + i % 7 for i in range(50_000)]
    seconds = [10 ** (i * 0.618 % 7 - 6) for i in range(50_000)]
    print("| Work | stallmeter | prometheus_client | Ratio | Target |\n|---|--:|--:|--:|---|")
    for work, statement, values, make, total, target in (
        ("Counter", "it.inc(value)", amounts, lambda m: m.Counter("a_total", "A."), "a_total", 8),
        (
            "Histogram of 24 bounds",
            "it.observe(value)",
            seconds,
            lambda m: m.Histogram("b", "B.", buckets=bounds),
            "b_sum",
            12,
        ),
    ):
        works = {m: loop(statement, values, it=make(m)) for m in (stallmeter, peer)}
        ours, theirs = medians(works, len(values)).values()
        for found in (recorded(total), peer.REGISTRY.get_sample_value(total)):
            assert abs(found / (REPEATS * sum(values)) - 1) < 1e-6
        verdict = f"{target}x" + (", missed" if theirs / ours < target else "")
        print(f"| {work} | {ours:.1f} ns | {theirs:.0f} ns | {theirs / ours:.1f}x | {verdict} |")


def report_overheads():
    import stallmeter
    import torch

    batches = [(torch.zeros(32, 8), torch.zeros(32)) for _ in range(20_000)]
    names = {"stallmeter": stallmeter, "model": stallmeter.Model("bench")}
    works = {
        "nothing": loop("pass", batches, **names),
        "watch, a fetch of two tensors (target: 1,000 ns)": loop(
            "pass", stallmeter.watch(batches, "bench"), **names
        ),
        "device_op on a CPU": loop("\n with stallmeter.device_op('a', 'cpu'): 0", batches, **names),
        "A request": loop("\n with model.request(): 0", batches, **names),
    }
    costs = medians(works, len(batches))
    fetched = recorded("stallmeter_iterator_fetched_bytes_total", iterator="bench")
    assert fetched == REPEATS * len(batches) * 32 * 9 * 4
    nothing = costs.pop("nothing")
    print("\n| Work | Time added |\n|---|--:|")
    for work, cost in costs.items():
        print(f"| {work} | {cost - nothing:.0f} ns |")


def report_training(title, model, sample_shape, rounds):
    """Epochs with and without us take turns, so that the machine's drift falls on both alike."""
    import stallmeter
    import torch
    from torch import nn

    samples = torch.randn(4096, *sample_shape), torch.randint(10, (4096,))
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*samples), 64, shuffle=True)
    optimizer = torch.optim.SGD(model.parameters(), 0.001)

    def step(inputs, labels):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    def plain():
        for batch in loader:
            step(*batch)

    def measured():
        for batch in stallmeter.watch(loader, title):
            with stallmeter.device_op("step", "cpu"):
                step(*batch)

    def floor():
        """The least that any such wrappers cost: a generator and a native context manager."""
        for batch in (each for each in loader):
            with memoryview(b""):
                step(*batch)

    times = {plain: [], measured: [], floor: []}
    for order in itertools.islice(itertools.cycle(itertools.permutations(times)), rounds):
        for epoch in order:
            start = time.thread_time()
            epoch()
            times[epoch].append(time.thread_time() - start)
    assert recorded("stallmeter_iterator_epochs_total", iterator=title) == rounds
    step_ms = statistics.median(times[plain]) / len(loader) * 1e3
    ours, least = (loss(times[epoch], times[plain]) for epoch in (measured, floor))
    print(f"| {title} | {step_ms:.2f} ms | {ours} | {least} | {rounds} |")


def loss(times, plain_times):
    """The median over the rounds, and its 95% confidence interval by the sign test."""
    losses = sorted(a / b - 1 for a, b in zip(times, plain_times, strict=True))
    outside = int(len(losses) / 2 - 0.98 * len(losses) ** 0.5) - 1
    return f"{statistics.median(losses):.2%} ({losses[outside]:.2%} to {losses[~outside]:.2%})"


def report_trainings():
    import torch
    from torch import nn

    torch.set_num_threads(1)
    print("\n| With watch and device_op | Step | Loss (target: 0.5%) | Floor | Rounds |")
    print("|---|--:|--:|--:|--:|")
    layers = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)]
    report_training("MLP", nn.Sequential(*layers), (784,), rounds=240)
    layers = [nn.Conv2d(1, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Flatten()]
    report_training("CNN", nn.Sequential(*layers, nn.Linear(3872, 10)), (1, 28, 28), rounds=96)


def report_scraping():
    import stallmeter
    from support.servers import get

    with stallmeter.serve("127.0.0.1:0") as server:
        start, elsewhere = time.monotonic(), time.process_time() - time.thread_time()
        for _ in range(5):
            time.sleep(1)
            get(server.url + "/metrics")
        used = time.process_time() - time.thread_time() - elsewhere
    share = used / (time.monotonic() - start)
    print(f"\nWith a scrape each second, the library's own threads use {share:.2%} of one core.")


def main():
    if sys.argv[1:] == ["measure"]:
        # A move to another core empties the caches, which costs more than what is measured.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        report_metrics()
        report_overheads()
        report_trainings()
        report_scraping()
        return

    from python.building import build_wheel, install
    from support.tools import TOOLS

    if not (TOOLS / "torch").exists():
        print("Skipped the Python package: ./dev test --all installs the torch environment")
        return
    print("Python\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        python = install(build_wheel(folder), f"{folder}/environment", "torch")
        subprocess.run([python, __file__, "measure"], check=True)


if __name__ == "__main__":
    main()
