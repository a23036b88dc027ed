"""watch() on iterables that no framework owns."""

import array
import collections
import dataclasses
import gc
import io
import pickle
import time
import types
import weakref

import numpy as np
import pytest
from python.suites.reading import expect, iterator
from stallmeter import watch


def test_each_pass_is_an_epoch_whose_last_call_finds_the_end(name):
    watched = watch([b"ab", b"cde"], name)
    assert [list(watched), list(watched), len(watched)] == [[b"ab", b"cde"]] * 2 + [2]
    expect(name, calls=6, bytes=10, epochs=2, open=0, errors=0)


@pytest.mark.parametrize("make", [list, iter, lambda items: (item for item in items)])
def test_break_ends_the_epoch(name, make):
    watched = watch(make(range(9)), name)
    for _ in watched:
        expect(name, open=1)
        break
    expect(name, calls=1, epochs=1, open=0)


def test_an_iterator_stays_an_iterator(name):
    watched = watch(iter("abc"), name)
    assert [next(watched), *watched] == ["a", "b", "c"]
    expect(name, calls=4, epochs=1)
    assert not hasattr(watched, "__len__")


def test_asking_after_the_end_is_no_new_epoch(name):
    batches = iter(watch([1], name))
    assert [next(batches, None) for _ in range(4)] == [1, None, None, None]
    expect(name, calls=2, epochs=1)


def test_passes_that_overlap_keep_their_epochs_apart(name):
    watched = watch([1, 2], name)
    first, second = iter(watched), iter(watched)
    next(first), next(second)
    del first
    expect(name, epochs=1, open=1)


def test_iter_is_part_of_the_first_fetch_and_the_time_until_then_is_not(name):
    class SlowToOpen:
        def __iter__(self):
            expect(name, active=1)
            time.sleep(0.05)
            return iter([1])

    batches = iter(watch(SlowToOpen(), name))
    expect(name, calls=0, active=0, open=0)
    next(batches)
    figures = iterator(name)
    assert figures["calls"] == 1
    assert figures["waited"] == pytest.approx(figures["busy"]) == figures["first"]
    assert figures["waited"] >= 0.049


def test_exceptions_pass_through_and_are_counted(name):
    error = KeyError("bad sample")

    def failing():
        yield 1
        raise error

    class FailsToOpen:
        def __iter__(self):
            raise error

    for source in (failing(), FailsToOpen()):
        with pytest.raises(KeyError) as raised:
            list(watch(source, name))
        assert raised.value is error
    expect(name, errors=2, active=0, open=0)


def test_a_generator_keeps_its_return_value(name):
    def inner():
        yield 1
        return 2

    def outer():
        yield (yield from watch(inner(), name))

    assert list(outer()) == [1, 2]


@dataclasses.dataclass(slots=True)
class Sample:
    pixels: object
    label: int = 3


class Unmeasurable:
    @property
    def nbytes(self):
        raise RuntimeError


def cyclic():
    batch = [b"1234"]
    batch += [batch, batch]
    return batch


def shared_parts():
    batch = [0]
    for _ in range(30):
        batch = [batch, batch, batch]
    return batch


FLOATS = np.zeros((2, 3), np.float32)
Pair = collections.namedtuple("Pair", "x y")


@pytest.mark.parametrize(
    ("batch", "size"),
    [
        (lambda: FLOATS, 24),
        (lambda: FLOATS[:, :1], 8),
        (lambda: np.float64(1), 8),
        (lambda: np.array([b"abc", FLOATS], object), 27),
        (lambda: {"a": [FLOATS, (FLOATS, None, 5, 1.5)], "b": "text"}, 52),
        (lambda: Pair(Sample(FLOATS), collections.deque([b"ab"])), 26),
        (lambda: collections.UserDict(a=FLOATS), 24),
        (lambda: types.MappingProxyType({"a": types.SimpleNamespace(b=FLOATS)}), 24),
        (lambda: [bytearray(3), memoryview(FLOATS), array.array("h", [1, 2])], 31),
        (lambda: [object(), range(10**12), Unmeasurable(), Sample, b"x"], 1),
        (cyclic, 4),
        (shared_parts, 0),
    ],
)
def test_bytes_are_counted_through_containers(name, batch, size):
    made = batch()
    assert next(iter(watch([made], name))) is made
    expect(name, bytes=size, errors=0)


def test_an_npz_file_is_not_read(name):
    saved = io.BytesIO()
    np.savez(saved, FLOATS)
    saved.seek(0)
    batch = np.load(saved)
    position = saved.tell()
    list(watch([batch], name))
    assert saved.tell() == position


def test_size_overrides_the_count(name):
    list(watch([b"a", b"b"], name, size=lambda batch: np.int64(100)))
    expect(name, bytes=200)
    with pytest.raises(ValueError, match="whole number of bytes, not -1"):
        list(watch([1], name, size=lambda batch: -1))


def test_wrong_arguments_are_refused_at_once():
    with pytest.raises(TypeError, match="not iterable"):
        watch(5, "x")
    with pytest.raises(TypeError, match="not a string"):
        watch("x", [1])
    with pytest.raises(TypeError, match="not a function"):
        watch([], "x", size=5)


class Resumable:
    epoch = 0

    def __iter__(self):
        return iter([self.epoch])

    def state_dict(self):
        return {"epoch": self.epoch}


def test_attributes_and_pickles_reach_the_source(name):
    source = Resumable()
    watched = watch(watch(source, "replaced"), name)
    watched.epoch = 7
    assert source.epoch == 7
    assert hasattr(type(watched), "state_dict") and watched.state_dict() == {"epoch": 7}
    assert list(pickle.loads(pickle.dumps(watched))) == [7]
    expect(name, epochs=1)
    expect("replaced", epochs=None)


def test_a_pass_in_a_cycle_is_collected(name):
    class Source:
        def __iter__(self):
            yield self

    source = Source()
    source.batches = iter(watch(source, name))
    next(source.batches)
    gone = weakref.ref(source)
    del source
    gc.collect()
    assert gone() is None
    expect(name, epochs=1, open=0)
