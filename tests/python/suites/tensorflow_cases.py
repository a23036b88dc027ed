"""tf.data, tf.function and Keras."""

import ctypes
import subprocess
import sys
import time
from pathlib import Path

import keras
import numpy as np
import pytest
import stallmeter.keras
import tensorflow as tf
from python.suites.reading import expect, iterator
from stallmeter import watch

X = np.arange(48, dtype=np.float32).reshape(24, 2) / 48
Y = X.sum(axis=1, keepdims=True)


def examples(batch=4):
    return tf.data.Dataset.from_tensor_slices((X, Y)).batch(batch)


def test_calls_and_bytes_equal_tensorflow_s_own_counters(name, tmp_path):
    library = tmp_path / "counters.so"
    source = Path(__file__).with_name("tensorflow_counters.cpp")
    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    flags += [f"-I{sys.base_prefix}/include", f"-L{sys.base_prefix}/lib", "-DNDEBUG", "-w"]
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library, *flags], check=True)
    read = ctypes.CDLL(str(library)).ReadCounter
    read.restype = ctypes.c_double

    def theirs():
        names = (b"/tensorflow/data/getnext_duration", b"/tensorflow/data/bytes_fetched")
        return np.array([read(name) for name in names])

    def example(i):
        return {"pixels": tf.fill([8, 8], tf.cast(i, tf.float32)), "id": (i, tf.as_string(i))}

    dataset = tf.data.Dataset.range(150).map(example).batch(3).prefetch(2)
    before = theirs()
    assert sum(1 for _ in watch(dataset, name)) == 50
    calls, size = theirs() - before
    assert calls >= 50 and size > 150 * 256
    expect(name, calls=calls, bytes=size, epochs=1)


def test_it_is_still_a_dataset(name):
    watched = watch(examples(), name)
    assert isinstance(watched, tf.data.Dataset) and len(watched) == 6
    assert sum(1 for _ in watched.take(2)) == 2
    expect(name, calls=None)
    assert np.array_equal(np.concatenate([x for x, _ in watched.as_numpy_iterator()]), X)
    for _ in watched:
        break
    expect(name, calls=8, bytes=X.nbytes + Y.nbytes + 48, epochs=2, open=0)


def test_ragged_and_sparse_tensors_count_their_parts(name):
    ragged = tf.ragged.constant([[1, 2], [3]])
    sparse = tf.SparseTensor([[0]], [1.0], [100])
    list(watch(tf.data.Dataset.from_tensors((ragged, sparse)), name))
    expect(name, bytes=(12 + 24) + (8 + 4 + 8))


def test_its_iterator_is_still_tensorflow_s(name, tmp_path):
    numbers = iter(watch(tf.data.Dataset.range(3), name))
    assert isinstance(numbers, tf.data.Iterator) and numbers.get_next() == 0
    checkpoint = tf.train.Checkpoint(numbers=numbers)
    saved = checkpoint.save(str(tmp_path / "position"))
    assert next(numbers) == 1
    checkpoint.restore(saved)
    assert [numbers.get_next_as_optional().get_value(), next(numbers)] == [1, 2]
    assert not numbers.get_next_as_optional().has_value()
    with pytest.raises(tf.errors.OutOfRangeError):
        numbers.get_next()
    expect(name, calls=5, epochs=1, errors=0)


def test_a_tf_function_works_and_no_wait_is_made_up(name, caplog):
    watched = watch(tf.data.Dataset.range(5), name)

    @tf.function
    def add_up(numbers):
        total = tf.constant(0, tf.int64)
        for number in numbers:
            total += number
        return total

    @tf.function
    def add_two(numbers):
        return next(numbers) + numbers.get_next()

    assert add_up(watched) == add_up(iter(watched)) == 10
    assert tf.function(lambda: add_two(iter(watched)))() == 1
    captured = iter(watched)
    assert tf.function(lambda: next(captured) + captured.get_next())() == 1
    numbers = iter(watched)
    assert [next(numbers), add_two(numbers), add_two(numbers)] == [0, 3, 7]
    expect(name, calls=1, open=0)
    assert "a tf.function fetches it" in caplog.text


def test_it_can_be_distributed(name):
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    assert sum(1 for _ in strategy.experimental_distribute_dataset(watch(examples(), name))) == 6
    distributed = watch(strategy.experimental_distribute_dataset(examples()), name)
    assert sum(1 for _ in distributed) == 6
    assert tf.function(lambda batches: next(batches)[0])(iter(distributed)).shape == (4, 2)
    expect(name, calls=7, bytes=X.nbytes + Y.nbytes)


def fit(data, steps_per_execution=1, **options):
    keras.utils.set_random_seed(1)
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dropout(0.2), keras.layers.Dense(1)])
    model.compile("sgd", "mse", steps_per_execution=steps_per_execution)
    history = model.fit(data(), epochs=2, verbose=0, shuffle=False, **options).history
    return [weights.tolist() for weights in model.get_weights()], history


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.filterwarnings("ignore:Your input ran out")
def test_keras_trains_the_same_with_a_watch_and_with_the_callback(name, steps):
    def shuffled():
        return tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(24, seed=1).batch(5)

    options = {"steps_per_execution": steps, "validation_data": examples(8)}
    plain = fit(shuffled, **options)
    assert fit(lambda: watch(shuffled(), f"{name} unseen"), **options) == plain
    expect(f"{name} unseen", calls=0, open=0)
    callbacks = [stallmeter.keras.Callback(name, f"{name} val")]
    assert fit(shuffled, callbacks=callbacks, **options) == plain
    assert fit(lambda: watch(shuffled(), f"{name} own"), callbacks=callbacks, **options) == plain
    for each in (name, f"{name} own"):
        expect(each, bytes=2 * (X.nbytes + Y.nbytes), epochs=2, open=0, errors=0)
    expect(f"{name} val", bytes=4 * (X.nbytes + Y.nbytes), epochs=4, open=0)


@pytest.mark.filterwarnings("ignore:Your input ran out")
def test_keras_waits_for_a_slow_source_of_unknown_length(name):
    def slow(x, y):
        delay = tf.numpy_function(lambda: time.sleep(0.02) or np.float32(0), [], tf.float32)
        return x + tf.reshape(delay, ()), y

    # Otherwise tf.data reads ahead during each step, and the true wait is less than the sleeps.
    on_demand = tf.data.Options()
    on_demand.autotune.enabled = False
    on_demand.experimental_optimization.inject_prefetch = False
    fit(
        lambda: examples().filter(lambda x, y: True).map(slow).with_options(on_demand),
        callbacks=[stallmeter.keras.Callback(name)],
    )
    expect(name, bytes=2 * (X.nbytes + Y.nbytes), epochs=2)
    assert iterator(name)["waited"] >= 12 * 0.019


def test_a_source_behind_a_prefetch_reports_no_wait(name, caplog):
    source = watch([1, 2, 3], name)
    signature = tf.TensorSpec((), tf.int32)
    dataset = tf.data.Dataset.from_generator(lambda: source, output_signature=signature)
    assert [int(number) for number in dataset.prefetch(2)] == [1, 2, 3]
    expect(name, calls=None)
    assert "tf.data reads it ahead" in caplog.text


@pytest.mark.parametrize("wrap", [lambda batches: batches, lambda batches: (b for b in batches)])
def test_a_generator_that_keras_prefetches_is_timed_only_for_its_first_look(name, wrap):
    fit(lambda: wrap(watch(((X, Y) for _ in range(100)), name)), steps_per_epoch=10)
    assert iterator(name)["calls"] <= 2
    expect(name, open=0)
