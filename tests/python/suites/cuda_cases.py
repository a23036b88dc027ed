"""device_op on a GPU."""

import pytest
import stallmeter
import torch
from python.suites.reading import own
from support.servers import wait_for

CYCLES = 2 * 10**9


def timed(stream, scope):
    """The stream's time for one long kernel in `scope`, by PyTorch's own events."""
    torch.cuda._sleep(1)
    with stallmeter.device_op("warm-up", "cuda"):
        pass
    start, end = torch.cuda.Event(True), torch.cuda.Event(True)
    start.record(stream)
    with scope, torch.cuda.stream(stream):
        torch.cuda._sleep(CYCLES)
    end.record(stream)
    assert not end.query(), "the scope synchronised"
    end.synchronize()
    return start.elapsed_time(end) / 1000


def measured(op):
    wait_for(lambda: own("device_events_total", op=op, outcome="ok"), "the event")
    return own("device_event_duration_seconds_sum", op=op, device="gpu:0", interval="executing")


def test_the_current_stream_is_timed_and_counts_for_the_request(name):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream), stallmeter.Model(name).request() as request:
        expected = timed(stream, stallmeter.device_op(name, "cuda"))
    assert measured(name) == pytest.approx(expected, rel=0.1)
    assert request.stats().device_runtime == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("make", [torch.cuda.Stream, torch.cuda.default_stream])
def test_a_given_stream_is_timed(name, make):
    stream = make()
    expected = timed(stream, stallmeter.device_op(name, "cuda:0", stream=stream))
    assert measured(name) == pytest.approx(expected, rel=0.1)


def test_a_graph_capture_is_unharmed(name):
    counter = torch.zeros(1, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), stallmeter.device_op(name, "cuda:0"):
        counter += 1
    graph.replay()
    assert counter.item() == 1
    assert not own("device_events_total", op=name)
