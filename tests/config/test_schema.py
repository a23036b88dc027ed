"""The published schema and samples, held against the loader."""

import json
import subprocess

import jsonschema
import pytest
import yaml
from support.tools import ROOT, STALLMETER

SCHEMA = json.loads((ROOT / "config" / "schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)

# Each key's good and bad values. Nothing here needs a check that a schema cannot make.
DURATIONS = (["30s", "1m", "0.5m", "1s500ms"], ["30", 30, "soon", "-1s", ["1s"]])
DEVICES = (["gpu", ["CPU", "/gpu:1", "cuda:*"], []], ["gpu 1", [["gpu"]], {"gpu": 1}, [0], [""]])
FLAGS = ([True, False], ["maybe", 2, []])
LABELS = ([{"team": "a b", "n": 1}], [{"le": "x"}, {"a-b": "x"}, {"__a": "x"}, {"a": []}, ["a"]])
VALUES = {
    "server.listen": (["0.0.0.0:80", ":80", 80, "localhost:0", "[::1]:80"], ["a.b:80", 70000, ""]),
    "server.bearer_token_file": (["/run/token", ""], [["a"]]),
    "devices.include": DEVICES,
    "devices.exclude": DEVICES,
    "iterators.devices.include": DEVICES,
    "iterators.devices.exclude": DEVICES,
    "pipelines.sample_interval": DURATIONS,
    "pipelines.history": DURATIONS,
    "phases.enabled": FLAGS,
    "phases.log": FLAGS,
    "diagnosis.window": DURATIONS,
    "diagnosis.stall_after": DURATIONS,
    "push.url": (["", "http://gw:9091/a", "gw:9091"], ["https://gw", "http://a b", "gw/?x"]),
    "push.job": (["a/b"], ["", {"a": 1}]),
    "push.grouping": LABELS,
    "push.interval": DURATIONS,
    "push.timeout": DURATIONS,
    "labels": LABELS,
    "buckets": ([{"x": [0.5, 1]}, {"x": 1}], [{"x": ["a"]}, {"1x": [1]}, {"x": [1, 1]}, [1]]),
    "limits.series_per_metric": ([1, 1000000], [0, 1000001, 1.5, "many"]),
}


def load(config):
    """The config in effect, or None if the loader refuses it."""
    command = [STALLMETER, "check-config", "/dev/stdin"]
    done = subprocess.run(command, input=yaml.dump(config), capture_output=True, text=True)
    assert done.returncode in (0, 1)
    return yaml.safe_load(done.stdout) if done.returncode == 0 else None


def nest(path, value):
    for name in reversed(path.split(".")):
        value = {name: value}
    return value


def defaults(schema):
    if "default" in schema:
        return schema["default"]
    return {name: defaults(part) for name, part in schema["properties"].items()}


def paths(config, prefix=""):
    for name, value in config.items():
        if isinstance(value, dict) and value:
            yield from paths(value, f"{prefix}{name}.")
        else:
            yield prefix + name


def test_schema_and_default_sample_have_the_loaders_keys_and_defaults():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    sample = yaml.safe_load((ROOT / "config" / "default.yaml").read_text())
    assert defaults(SCHEMA) == load({}) == load(sample)
    assert set(paths(load({}))) == set(paths(sample)) == set(VALUES)


@pytest.mark.parametrize("path", VALUES)
def test_schema_and_loader_agree(path):
    good, bad = VALUES[path]
    cases = [(nest(path, value), True) for value in [*good, None]]
    cases += [(nest(path, value), False) for value in bad]
    cases.append((nest(path + "x", good[0]), False))
    for config, valid in cases:
        assert VALIDATOR.is_valid(config) == valid, config
        assert (load(config) is not None) == valid, config


@pytest.mark.parametrize("sample", sorted((ROOT / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_samples_are_valid(sample):
    VALIDATOR.validate(yaml.safe_load(sample.read_text()))
    subprocess.run([STALLMETER, "check-config", sample], check=True, capture_output=True)
