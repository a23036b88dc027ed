"""Programs outside the checkout build against us in each supported way, and serve metrics."""

import os
import shutil
import subprocess

import pytest
from support.hosts import ANY_PORT
from support.metrics import scrape
from support.servers import serving, wait_for
from support.tools import BUILD, ROOT, tool

QUICKSTART = ROOT / "examples" / "quickstart"
JOBS = str(os.cpu_count())


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(source, folder, *options):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder, "-j", JOBS)


def assert_serves(program):
    environment = {**os.environ, "STALLMETER_LISTEN": ANY_PORT}
    with serving([program], stdin=subprocess.PIPE, env=environment) as host:
        print("12345", file=host.stdin, flush=True)
        wait_for(lambda: scrape(host.url).total("app_lines_total", kind="text") == 1, "the line")
        assert scrape(host.url).total("stallmeter_iterator_fetched_bytes_total") == 5


def assert_found_and_serves(prefix, compiler, folder):
    source = shutil.copytree(QUICKSTART, folder / "source")
    flags = "-DCMAKE_CXX_FLAGS=-std=c++17 -fno-exceptions -Wall -Wextra -Werror"
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER={tool(compiler)}", flags]
    build(source, folder / "build", *options)
    assert_serves(folder / "build" / "quickstart")


@pytest.fixture(scope="module")
def static_install(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("static")
    # By component, since a user's own install may have left the plain manifest to root.
    run("cmake", "--install", BUILD, "--prefix", prefix, "--component", "Unspecified")
    return prefix


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=pytest.mark.slow)])
def test_find_package_static(static_install, compiler, tmp_path):
    assert_found_and_serves(static_install, compiler, tmp_path)


def test_a_plugin_with_the_static_library_may_be_closed(static_install, tmp_path):
    build(ROOT / "tests" / "package" / "plugin", tmp_path, f"-DCMAKE_PREFIX_PATH={static_install}")
    assert run(tmp_path / "host", tmp_path / "libplugin.so") == "the host lives\n"


@pytest.mark.slow
def test_each_public_header_stands_alone_in_cxx17(static_install):
    include = static_install / "include"
    flags = ["-std=c++17", "-fno-exceptions", "-fsyntax-only", "-Wall", "-Wextra", "-Werror"]
    for header in (include / "stallmeter").glob("*.h"):
        run(tool("clang++"), *flags, f"-I{include}", "-include", header, "-xc++", os.devnull)


@pytest.mark.slow
def test_no_two_internal_headers_define_one_name():
    lib = ROOT / "lib"
    headers = [
        h for h in lib.rglob("*.h") if h.relative_to(lib).parts[0] not in ("include", "python")
    ]
    flags = ["-std=c++20", "-fsyntax-only", f"-I{lib}", f"-I{lib / 'include'}"]
    run(tool("g++"), *flags, *(f"-include{header}" for header in headers), "-xc++", os.devnull)


@pytest.mark.slow
def test_a_subproject_gives_a_shared_library_that_also_installs(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(host CXX)
        add_subdirectory("{ROOT}" stallmeter)
        add_subdirectory("{QUICKSTART}" quickstart)""")
    options = ["-DBUILD_SHARED_LIBS=ON", "-DSTALLMETER_INSTALL=ON"]
    build(tmp_path, tmp_path / "all", *options, f"-DCMAKE_CXX_COMPILER={tool('clang++')}")
    assert_serves(tmp_path / "all" / "quickstart" / "quickstart")
    run("cmake", "--install", tmp_path / "all", "--prefix", tmp_path / "prefix")
    assert list((tmp_path / "prefix").rglob("libstallmeter.so"))
    assert_found_and_serves(tmp_path / "prefix", "g++", tmp_path)


@pytest.mark.slow
def test_the_debian_package_holds_the_command_and_the_library(tmp_path):
    tool("dpkg-shlibdeps")
    manifests = {path: path.stat().st_mtime_ns for path in BUILD.glob("install_manifest.txt")}
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    for path in BUILD.glob("install_manifest.txt"):  # After `sudo cmake --install` it is root's.
        assert path.stat().st_mtime_ns == manifests.get(path)
    (package,) = tmp_path.glob("*.deb")
    assert "libcivetweb1" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert "server:" in run(tmp_path / "root/usr/bin/stallmeter", "check-config", os.devnull)
    assert_found_and_serves(tmp_path / "root" / "usr", "g++", tmp_path)
