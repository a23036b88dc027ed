"""Copies the shared libraries that the wheel needs into it, under names of their own.

The loader takes a library's name for its identity, so a copy under the original name would stand in
for a framework's, or the other way round. A new name of equal length needs no ELF editor.

Usage: carry_libraries.py WHEEL_ROOT BUILT_FILE...
"""

import re
import subprocess
import sys
from pathlib import Path

# Every system has these, and a process must have only one of each.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def libraries_of(binaries: list[str]) -> dict[str, Path]:
    listing = subprocess.run(["ldd", *binaries], check=True, capture_output=True, text=True).stdout
    found = re.findall(r"^\t(lib\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM.match(name)}


def own_name(name: str) -> str:
    return "sm-" + name.removeprefix("lib")


def copy_renaming(source: Path, target: Path, names: list[str]) -> None:
    image = source.read_bytes()
    for name in names:
        image = image.replace(f"\0{name}\0".encode(), f"\0{own_name(name)}\0".encode())
    target.write_bytes(image)


def main(root: Path, binaries: list[str]) -> None:
    libraries = libraries_of(binaries)
    folder = root / "stallmeter.libs"
    folder.mkdir(exist_ok=True)
    for name, path in libraries.items():
        copy_renaming(path, folder / own_name(name), list(libraries))
    for binary in binaries:
        installed = root / "stallmeter" / Path(binary).name
        copy_renaming(installed, installed, list(libraries))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
