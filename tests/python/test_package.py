"""The wheel: what it holds, how it installs, and what it does to its neighbours."""

import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
from python.building import new_environment, pip_build, run
from support.metrics import Metrics
from support.tools import ROOT, tool

pytestmark = pytest.mark.slow

QUICK_START = """
import stallmeter
server = stallmeter.serve()
for batch in stallmeter.watch(loader, "train"):
    with stallmeter.device_op("step", "cuda:0"):
        len(batch)
import urllib.request
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
print(direct.open(f"http://127.0.0.1:{server.port}/metrics").read().decode())
"""
LOADERS = {
    "bare": "loader = [b'12345678'] * 6",
    "with_torch": "import torch; loader = torch.utils.data.DataLoader(range(6))",
    "with_tensorflow": "import tensorflow as tf; loader = tf.data.Dataset.range(6).batch(1)",
}


def check_quick_start(python, prelude):
    metrics = Metrics(run([python, "-I", "-c", prelude + QUICK_START]))
    assert metrics.total("stallmeter_iterator_fetched_bytes_total", iterator="train") == 48


@pytest.mark.parametrize("environment", LOADERS)
@pytest.mark.parametrize("first", ["", "import stallmeter; stallmeter.serve(); "])
def test_the_wheel_runs_the_quick_start_before_or_after_a_framework(request, environment, first):
    check_quick_start(request.getfixturevalue(environment), first + LOADERS[environment])


@pytest.mark.usefixtures("wheel")
def test_pip_installs_from_git(tmp_path):
    clone = tmp_path / "clone"
    listed = run([tool("git"), "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Add everything"]):
        run(["git", *identity, *step], cwd=clone)
    python = new_environment(tmp_path / "fresh", "torch")
    pip_build(python, ["install", f"git+file://{clone}"], tmp_path, TMPDIR=str(tmp_path))
    shutil.rmtree(clone)
    check_quick_start(python, LOADERS["with_torch"])
    assert run([python.with_name("stallmeter"), "--version"]).strip()


def test_it_loads_its_own_libraries_and_exports_one_symbol(bare):
    (package,) = bare.parents[1].glob("lib/python3.*/site-packages/stallmeter")
    (module,) = package.glob("_native.*.so")
    assert run(["nm", "-D", "--defined-only", "-j", module]).split() == ["PyInit__native"]
    for binary in (module, package / "_command"):
        loaded = dict(re.findall(r"(\S+) => (\S+)", run(["ldd", binary])))
        carried = {name for name, path in loaded.items() if "stallmeter.libs" in path}
        assert {name.split(".")[0] for name in loaded.keys() - carried} <= {
            "libc",
            "libm",
            "libgcc_s",
            "libstdc++",
        }
        assert {"sm-civetweb", "sm-isal", "sm-yaml-cpp", "sm-absl_strings"} <= {
            name.split(".")[0] for name in carried
        }
        for name in carried:
            assert f"soname: [{name}]" in run(["readelf", "-d", loaded[name]])


def test_it_has_the_licence_of_each_library_in_it(wheel):
    tool("dpkg-query")
    with zipfile.ZipFile(wheel) as files:
        texts = {Path(n).name: files.read(n) for n in files.namelist() if "/licenses/" in n}
    shared = ("absl", "civetweb", "isal", "yaml-cpp")
    for library in (*shared, "cli11", "nanobind", "nlohmann", "protozero", "robin-map"):
        (text,) = (text for name, text in texts.items() if library in name)
        assert b"Copyright" in text
    assert b"TERMS AND CONDITIONS" in texts["Apache-2.0"]


def test_importing_it_imports_no_framework_and_changes_nothing(with_torch):
    program = """
import os, sys
def state():
    return dict(os.environ), os.listdir("/proc/self/fd"), os.listdir("/proc/self/task")
before, modules = state(), set(sys.modules)
import stallmeter
assert state() == before
list(stallmeter.watch([object()], "train"))
print(*{name.split(".")[0] for name in sys.modules.keys() - modules} - sys.stdlib_module_names)
"""
    assert run([with_torch, "-c", program]).split() == ["stallmeter"]


def test_the_command_passes_on_its_status_and_no_ignored_signal(bare):
    command = [bare.with_name("stallmeter"), "run", "--", "sh", "-c"]
    assert subprocess.run([*command, "exit 3"], capture_output=True).returncode == 3
    ignored = int(run([*command, "grep SigIgn /proc/self/status"]).split()[-1], 16)
    assert not ignored & 1 << signal.SIGPIPE - 1


def test_the_stubs_describe_the_module(wheel, with_torch):
    assert {"stallmeter/py.typed", "stallmeter/_native.pyi"} <= {*zipfile.ZipFile(wheel).namelist()}
    program = """
import ast, pathlib, stallmeter
from stallmeter import _native
def check(body, live):
    stubs = {getattr(node, "name", None) or node.target.id: node for node in body
             if isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.AnnAssign))}
    assert stubs.keys() <= {*vars(live)}, live
    assert {name for name in vars(live) if name[0] != "_"} <= stubs.keys(), live
    for name, node in stubs.items():
        if isinstance(node, ast.ClassDef):
            check(node.body, getattr(live, name))
check(ast.parse(pathlib.Path(_native.__file__).with_name("_native.pyi").read_text()).body, _native)
print(*[name for name in stallmeter.__all__ if not getattr(stallmeter, name).__doc__])
"""
    assert set(run([with_torch, "-c", program]).split()) <= {"Outcome"}
    Path("use.py").write_text("import stallmeter\nnext(iter(stallmeter.watch([1], 'a'))).upper()\n")
    checked = subprocess.run([with_torch, "-m", "mypy", "use.py"], capture_output=True, text=True)
    assert '"int" has no attribute "upper"' in checked.stdout


def test_the_server_example_runs(bare):
    assert run([bare, ROOT / "examples/python/stream_tokens.py"]).count("output_items=8") == 6
