"""Requests, device ops, phases, pipelines and the diagnosis."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import copy
import gc
import json
import queue
import random
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import stallmeter
from python.suites.reading import own
from stallmeter import current_request
from support.servers import wait_for


def outcomes(model):
    names = ("ok", "error", "cancelled", "rejected", "timeout", "lost")
    return {o: n for o in names if (n := own("requests_total", model=model, outcome=o))}


def test_a_timeout_that_leaves_a_request_is_its_outcome_and_its_model_s_cause(name):
    model = stallmeter.Model(name)
    for error in 2 * (TimeoutError, asyncio.TimeoutError, concurrent.futures.TimeoutError):
        with pytest.raises(error), model.request():
            raise error
    assert outcomes(name) == {"timeout": 6}
    (finding,) = (f for f in stallmeter.diagnose() if f.subject == f"model/{name}")
    assert (finding.verdict, finding.cause, finding.loss) == ("failing", "timeouts", 1)
    assert (finding.advice.workers, finding.advice.speedup) == (None, None)


def test_a_request_ends_as_its_block_does(name):
    model = stallmeter.Model(name)
    with model.request("first", "trace") as request:
        assert current_request() is request
        assert own("requests_active", model=name, state="running") == 1
        request.add_input_bytes(3)
        current_request().add_output_bytes(4)
    with pytest.raises(KeyError), model.request():
        raise KeyError
    with model.request() as refused:
        refused.finish("rejected")
    model.receive()
    assert not current_request()
    assert outcomes(name) == {"ok": 1, "error": 1, "rejected": 1, "cancelled": 1}
    stats = request.stats()
    assert (stats.id, stats.trace_id, stats.outcome) == ("first", "trace", "ok")
    assert (stats.input_bytes, stats.output_bytes) == (3, 4)
    with pytest.raises(ValueError, match="not ok, error, cancelled, rejected, timeout or lost"):
        request.finish("fine")


def test_arrival_is_on_the_monotonic_clock(name):
    with stallmeter.Model(name).request(arrival=time.monotonic() - 100) as request:
        pass
    assert 100 <= request.stats().queue_duration < 200


def test_requests_follow_tasks_that_share_a_thread(name):
    model = stallmeter.Model(name)

    @model.request()
    async def handle(size, gate):
        await gate.wait()
        await asyncio.to_thread(lambda: current_request().add_input_bytes(size))
        with stallmeter.device_op(name, "cpu"):
            time.sleep(0.01)
        return current_request()

    async def main():
        gate = asyncio.Event()
        tasks = [asyncio.create_task(handle(size, gate)) for size in (1, 2, 3)]
        await asyncio.sleep(0)
        assert own("requests_active", model=name, state="running") == 3
        tasks.pop().cancel()
        gate.set()
        return await asyncio.gather(*tasks)

    stats = [request.stats() for request in asyncio.run(main())]
    assert [each.input_bytes for each in stats] == [1, 2]
    device_time = own("device_event_duration_seconds_sum", op=name)
    assert sum(each.device_runtime for each in stats) == pytest.approx(device_time)
    assert all(each.device_runtime >= 0.009 for each in stats)
    assert outcomes(name) == {"ok": 2, "cancelled": 1}


def test_tasks_that_share_a_scope_each_end_their_own_block(name):
    scope = stallmeter.Model(name).request()

    async def handle(gate):
        with scope as request:
            await gate.wait()
        return request.stats().outcome

    async def main():
        gates = [asyncio.Event() for _ in range(3)]
        tasks = [asyncio.create_task(handle(gate)) for gate in gates]
        await asyncio.sleep(0)
        for index in (1, 0, 2):
            gates[index].set()
            assert await tasks[index] == "ok"

    asyncio.run(main())


def test_threads_that_share_a_scope_each_end_their_own_block(name):
    scope = stallmeter.Model(name).request()
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as theirs:
        with contextlib.ExitStack() as ours:
            first = ours.enter_context(scope)
            second = pool.submit(theirs.enter_context, scope).result()
        assert (first.stats().outcome, second.stats().outcome) == ("ok", None)


def test_a_scope_can_be_copied_and_is_collected_in_a_cycle(name):
    with copy.deepcopy(stallmeter.device_op(name, "cpu")):
        pass
    assert own("device_events_total", op=name) == 1
    model = stallmeter.Model(name)
    model.scope = model.request()
    gone = weakref.ref(model)
    del model
    gc.collect()
    assert gone() is None
    with pytest.raises(RuntimeError, match="not entered"):
        stallmeter.pause().__exit__(None, None, None)


def test_a_dropped_generator_leaves_another_request_current(name):
    model = stallmeter.Model(name)

    def tokens():
        with model.request():
            yield

    dropped = tokens()
    contextvars.copy_context().run(next, dropped)
    with model.request() as request:
        del dropped
        assert current_request() is request
    assert outcomes(name) == {"ok": 1, "cancelled": 1}


def test_a_missing_header_is_no_id(name):
    with stallmeter.Model(name).request(id=None, trace_id=None) as request:
        assert (request.stats().id, request.stats().trace_id) == ("", "")


def test_a_generator_has_its_request_only_while_it_runs(name):
    @stallmeter.Model(name).request()
    def tokens():
        for token in "ab":
            current_request().add_output()
            yield token, current_request()
        return "end"

    first, second = tokens(), tokens()
    ones, twos = next(first)[1], next(second)[1]
    assert ones is not twos and not current_request()
    assert next(first)[1] is ones
    with pytest.raises(StopIteration, match="end"):
        next(first)
    second.close()
    assert not current_request()
    assert outcomes(name) == {"ok": 1, "cancelled": 1}
    assert own("request_output_items_total", model=name) == 3


def test_an_async_generator_has_its_request_only_while_it_runs(name):
    @stallmeter.Model(name).request()
    async def tokens():
        for token in "ab":
            await asyncio.sleep(0)
            current_request().add_output()
            yield token

    async def main():
        assert [(t, bool(current_request())) async for t in tokens()] == [
            ("a", False),
            ("b", False),
        ]
        dropped = tokens()
        await anext(dropped)
        await asyncio.create_task(dropped.aclose())

    asyncio.run(main())
    assert outcomes(name) == {"ok": 1, "cancelled": 1}
    assert own("request_output_items_total", model=name) == 3


def test_async_generators_left_open_close_with_their_loop(name, caplog):
    @stallmeter.Model(name).request()
    async def tokens():
        yield 1

    kept = [tokens() for _ in range(20)]

    async def main():
        for each in kept:
            await anext(each)

    asyncio.run(main())
    assert outcomes(name) == {"cancelled": 20}
    assert caplog.text == ""


def test_a_bound_function_takes_the_request_to_a_pool(name):
    with ThreadPoolExecutor(1) as pool, stallmeter.Model(name).request() as request:
        assert pool.submit(stallmeter.bind_request(current_request)).result() is request
        assert not pool.submit(current_request).result()


def test_a_batch_stands_for_its_members(name):
    model = stallmeter.Model(name, "2")
    requests = [model.receive() for _ in range(5)]
    assert own("requests_active", model=name, version="2", state="queued") == 5
    with model.start_batch(requests, padded_size=8) as batch:
        batch.add_device_runtime(0.25)
    assert {(r.stats().device_runtime, r.stats().batch_size) for r in requests} == {(0.25, 5)}
    assert own("batch_padding_total", model=name) == 3
    assert outcomes(name) == {"ok": 5}


def test_a_device_op_on_a_cpu_uses_the_host_clock(name):
    @stallmeter.device_op(name, "CPU")
    def step(fail):
        time.sleep(0.01)
        if fail:
            raise KeyError

    step(False)
    with pytest.raises(KeyError):
        step(True)
    assert own("device_events_total", op=name, device="cpu:0", outcome="ok") == 1
    assert own("device_events_total", op=name, outcome="error") == 1
    assert own("device_event_duration_seconds_sum", op=name) >= 0.009


def test_a_step_runs_one_python_function_of_ours(name):
    called = []

    def step():
        with stallmeter.device_op(name, "cpu"):
            next(batches)

    batches = iter(stallmeter.watch([b"ab"] * 2, name))
    step()
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
    step()
    sys.setprofile(None)
    assert called == ["step", "device_op"]


@pytest.mark.parametrize("device", ["cuda:0", "mps"])
def test_launch_time_is_not_passed_off_as_device_time(name, device, caplog):
    with stallmeter.device_op(name, device):
        pass
    assert own("device_events_total", op=name) is None
    assert device in caplog.text
    with stallmeter.device_op(name, device, blocking=True):
        pass
    assert own("device_events_total", op=name) == 1


def test_a_stream_with_no_cuda_behind_it_is_counted_and_harmless(name):
    before = own("dropped_total")
    with pytest.raises(KeyError), stallmeter.device_op(name, "cuda:0", stream=0):
        raise KeyError
    assert own("device_events_total", op=name) == 0
    assert own("dropped_total") == before + 1


def test_a_bad_device_is_refused():
    with pytest.raises(ValueError, match="gpu:x"):
        stallmeter.device_op("step", "gpu:x")


def test_a_run_keeps_the_laps_that_it_finished(name):
    phases = stallmeter.Phases(name, ["read", "decode"])
    with phases.start() as run:
        run.lap()
        run.lap()
    with phases.start() as run:
        run.lap()
    run.lap()
    assert own("phase_duration_seconds_count", op=name, phase="read") == 2
    assert own("phase_duration_seconds_count", op=name, phase="decode") == 1


def test_a_pipeline_follows_its_queues_until_it_closes(name, tmp_path):
    items = queue.Queue(4)
    seed = random.getstate()
    with stallmeter.Pipeline(name) as pipeline:
        read = pipeline.add_op("Read", workers=2, capacity=4, queue_size=items.qsize)
        pipeline.add_op("Train", [read])
        with read.work(items=3):
            for item in range(3):
                items.put(item)
        wait_for(lambda: own("connector_size", pipeline=name, op_type="Read") == 3, "a sample")
        items.get()
        start = pipeline.now()
        pipeline.sample()
        assert pipeline.sizes(read, start)[-1][1] == 2
        assert own("op_items_total", pipeline=name, op_type="Read") == 3
        saved = json.loads(pipeline.save(tmp_path).read_text())
        assert {op["op_type"] for op in saved["op_info"]} == {"Read", "Train"}
    assert own("connector_size", pipeline=name) is None
    assert random.getstate() == seed


def test_a_failing_queue_callback_is_counted(name):
    before = own("dropped_total", reason="callback_failed")
    with stallmeter.Pipeline(name) as pipeline:
        pipeline.add_op("Read", capacity=1, queue_size=lambda: 1 // 0)
    assert own("dropped_total", reason="callback_failed") > before


def verdict_on(subject):
    return next((f for f in stallmeter.diagnose() if f.subject == subject), None)


def test_a_slow_source_is_input_bound_and_a_pause_is_no_stall(name):
    stallmeter.configure({"diagnosis": {"window": "1s", "stall_after": "1s"}})

    def slow():
        while True:
            yield time.sleep(0.005)

    batches = stallmeter.watch(slow(), name)

    def verdict_after(steps):
        for _ in range(steps):
            next(batches)
        return verdict_on(f"iterator/{name}").verdict

    wait_for(lambda: verdict_after(100) == "input_bound", "the verdict")
    assert name in repr(verdict_on(f"iterator/{name}"))
    with stallmeter.pause():
        time.sleep(1.5)
        assert verdict_after(0) != "stalled"
    wait_for(lambda: verdict_after(0) == "stalled", "the stall")
    assert verdict_on(f"iterator/{name}").stalled_in == "consumer"
    stallmeter.configure({})
