"""Random metrics go through all three formats and come back equal."""

import collections
import math
import random
import string

import pytest
from support import formats
from support.hosts import recorder

TEXT = [*'ab 01"\\\n\t{},=#', "é", "漢", "🙂"]


def random_text(rng):
    return "".join(rng.choices(TEXT, k=rng.choice([0, 1, 3, 12, 200])))


def random_name(rng, punctuation):
    tail = rng.choices(string.ascii_letters + string.digits + punctuation, k=rng.randint(3, 20))
    return rng.choice(string.ascii_letters) + "".join(tail)


def random_number(rng, signed):
    magnitude = rng.choice(
        [0, rng.randint(1, 9), rng.randint(1, 2**60), rng.random(), 10 ** rng.uniform(-200, 200)]
    )
    return float(magnitude) * (rng.choice([1, -1]) if signed else 1)


def record_random_family(rng, host, expected, natives):
    kind = rng.choice(["counter", "gauge", "histogram"])
    name = random_name(rng, "_:") + ("_total" if kind == "counter" else "")
    label_names = [random_name(rng, "_") for _ in range(rng.randint(0, 3))]
    signed = kind == "gauge" or (kind == "histogram" and rng.random() < 0.3)
    bounds = sorted({random_number(rng, signed) + 0.0 for _ in range(rng.randint(0, 30))})
    more = {"help": random_text(rng), **({"bounds": bounds} if kind == "histogram" else {})}
    for label_values in sorted({tuple(random_text(rng) for _ in label_names) for _ in range(4)}):
        labels = dict(zip(label_names, label_values, strict=True))
        values = [random_number(rng, signed) for _ in range(rng.randint(0, 40))]
        if kind == "gauge":
            values.append(rng.choice([math.nan, math.inf, -math.inf, 5e-324, 0.1, *values]))
        if kind == "histogram":
            values += bounds[::2]
        trace = {"trace_id": "".join(rng.choices("0123456789abcdef", k=32))}
        assert host.record(kind, name, values, labels=labels, **more, **trace) == "ok"

        if kind != "histogram":
            expected[formats.key(name, **labels)] = values[-1] if kind == "gauge" else sum(values)
            continue
        for bound in [*bounds, math.inf]:
            below = sum(value <= bound for value in values)
            expected[formats.key(name + "_bucket", **labels, le=bound)] = below
        rounding = 1e-14 * sum(map(abs, values))
        expected[formats.key(name + "_sum", **labels)] = pytest.approx(sum(values), abs=rounding)
        expected[formats.key(name + "_count", **labels)] = len(values)
        natives[formats.key(name, **labels)] = (values, bounds)


def native_index(magnitude):
    fraction, exponent = math.frexp(magnitude)
    return 8 * exponent + math.ceil(8 * math.log2(fraction))


@pytest.mark.parametrize("seed", range(3))
def test_every_format_gives_back_what_was_recorded(seed):
    rng, expected, natives = random.Random(seed), {}, {}
    with recorder() as host:
        for _ in range(60):
            record_random_family(rng, host, expected, natives)
        bodies = {form: formats.fetch_body(host.url, form) for form in formats.CONTENT_TYPES}

    # OpenMetrics forbids a sum, and so a count, that could fall.
    negative = {
        (name + suffix, labels)
        for (name, labels), (values, bounds) in natives.items()
        for suffix in ("_sum", "_count")
        if min([0, *bounds]) < 0 or math.fsum(values) < 0
    }
    for form, body in bodies.items():
        decoded = formats.decode(body, form)
        for key, value in expected.items():
            if form == "openmetrics" and key in negative:
                assert key not in decoded
            elif isinstance(value, float) and math.isnan(value):
                assert math.isnan(decoded[key]), (form, key)
            else:
                assert float(decoded[key]) == value, (form, key)

    for family in formats.protobuf_families(bodies["protobuf"]):
        for metric in family.metric:
            key = formats.key(family.name, **{pair.name: pair.value for pair in metric.label})
            if key not in natives:
                continue
            values, got = natives.pop(key)[0], metric.histogram
            assert got.schema == 3
            for sign, spans, deltas in [
                (1, got.positive_span, got.positive_delta),
                (-1, got.negative_span, got.negative_delta),
            ]:
                indexes = [native_index(sign * v) for v in values if sign * v > got.zero_threshold]
                assert formats.native_buckets(spans, deltas) == collections.Counter(indexes)
    assert not natives
