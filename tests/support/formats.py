"""Decodes all three formats with other people's parsers, to one shape that a test can compare."""

import functools
import gzip
import math
import subprocess
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.internal.decoder import _DecodeVarint
from prometheus_client import parser
from prometheus_client.openmetrics import parser as openmetrics_parser

from support.servers import fetch
from support.tools import missing, tool

CONTENT_TYPES = {
    "text": "text/plain; version=0.0.4; charset=utf-8",
    "openmetrics": "application/openmetrics-text; version=1.0.0; charset=utf-8",
    "protobuf": "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily;"
    " encoding=delimited",
}
CLIENT_MODEL = Path("/usr/share/gocode/src/github.com/prometheus/client_model")


def fetch_body(url, form):
    headers = {"Accept": CONTENT_TYPES[form], "Accept-Encoding": "gzip"}
    with fetch(url + "/metrics", headers) as response:
        assert response.headers["Content-Type"] == CONTENT_TYPES[form]
        return gzip.decompress(response.read())


@functools.cache
def family_class():
    proto = next(CLIENT_MODEL.rglob("metrics.proto"), None) or missing("metrics.proto")
    with tempfile.NamedTemporaryFile() as output:
        arguments = [f"-I{proto.parent}", "--include_imports", f"-o{output.name}", proto.name]
        subprocess.run([tool("protoc"), *arguments], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read()).file
    return message_factory.GetMessages(files)["io.prometheus.client.MetricFamily"]


def protobuf_families(body):
    position = 0
    while position < len(body):
        size, start = _DecodeVarint(body, position)
        position = start + size
        assert position <= len(body)
        yield family_class().FromString(body[start:position])


def native_buckets(spans, deltas):
    assert sum(span.length for span in spans) == len(deltas)
    buckets, index, count, remaining = {}, 0, 0, iter(deltas)
    for span in spans:
        index += span.offset
        for _ in range(span.length):
            count += next(remaining)
            buckets[index] = count
            index += 1
    return buckets


def protobuf_samples(body):
    for family in protobuf_families(body):
        for metric in family.metric:
            labels = {pair.name: pair.value for pair in metric.label}
            if not metric.HasField("histogram"):
                part = metric.counter if metric.HasField("counter") else metric.gauge
                yield family.name, labels, part.value
                continue
            histogram = metric.histogram
            native = [
                *native_buckets(histogram.negative_span, histogram.negative_delta).values(),
                *native_buckets(histogram.positive_span, histogram.positive_delta).values(),
            ]
            assert histogram.zero_count + sum(native) == histogram.sample_count
            yield family.name + "_sum", labels, histogram.sample_sum
            yield family.name + "_count", labels, histogram.sample_count
            for bucket in histogram.bucket:
                with_bound = {**labels, "le": bucket.upper_bound}
                yield family.name + "_bucket", with_bound, bucket.cumulative_count


def text_samples(module, body):
    for family in module.text_string_to_metric_families(body.decode()):
        for sample in family.samples:
            assert sample.timestamp is None
            bound = {"le": float(sample.labels["le"])} if "le" in sample.labels else {}
            yield sample.name, {**sample.labels, **bound}, sample.value


def key(name, **labels):
    return name, frozenset(labels.items())


def decode(body, form):
    """A map from key() to value. Checks what Prometheus 2.42 and promtool let through."""
    if form == "protobuf":
        samples = protobuf_samples(body)
    else:
        samples = text_samples(parser if form == "text" else openmetrics_parser, body)
    values, last_buckets = {}, {}
    for name, labels, value in samples:
        identity = (name, frozenset(labels.items()))
        assert identity not in values, identity
        values[identity] = value
        if "le" in labels:
            series = (name.removesuffix("_bucket") + "_count", identity[1] - {("le", labels["le"])})
            bound, count = last_buckets.get(series, (-math.inf, 0))
            assert labels["le"] > bound and value >= count, identity
            last_buckets[series] = labels["le"], value
    for series, (bound, count) in last_buckets.items():
        assert bound == math.inf and values.get(series, count) == count, series
    return values


def scrape(url, form="protobuf"):
    return decode(fetch_body(url, form), form)


def total(values, name):
    return sum(value for (sample, _), value in values.items() if sample == name)


def assert_nothing_fell(before, after):
    for identity, value in before.items():
        if identity[0].endswith(("_total", "_bucket", "_count")):
            assert after[identity] >= value, identity
