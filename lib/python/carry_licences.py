"""Copies into the wheel the licences of the libraries that it carries or has compiled in.

Usage: carry_licences.py FOLDER FILE...
Each FILE is one that was built, or a folder of a library that has only headers.
"""

import importlib.metadata
import re
import shutil
import subprocess
import sys
from pathlib import Path

from carry_libraries import libraries_of


def package_of(path: Path) -> str | None:
    if not shutil.which("dpkg-query"):
        return None
    query = ["dpkg-query", "--search", str(path.resolve())]
    found = subprocess.run(query, capture_output=True, text=True)
    return found.stdout.partition(":")[0] if found.returncode == 0 else None


def copy_from_debian(path: Path, folder: Path) -> None:
    package = package_of(path)
    notice = Path(f"/usr/share/doc/{package}/copyright")
    if not notice.exists():
        print(f"warning: the wheel lacks the licence of {path}, which no Debian package has")
        return
    shutil.copy(notice, folder / f"{package}.txt")
    # Debian keeps the long texts apart. The GPL covers only its packaging.
    for text in re.findall(rb"/usr/share/common-licenses/(?!GPL)[\w.+-]*\w", notice.read_bytes()):
        shutil.copy(text.decode(), folder)


def copy_from_nanobind(folder: Path) -> None:
    for file in importlib.metadata.files("nanobind") or []:
        if file.name == "LICENSE":
            (folder / "nanobind.txt").write_bytes(file.read_binary())
        elif file.name == "robin_map.h":  # Its licence is only in its first comment.
            (folder / "robin-map.txt").write_bytes(file.read_binary().partition(b"#ifndef")[0])


def main(folder: Path, used: list[Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shared = libraries_of([str(path) for path in used if path.is_file()]).values()
    for path in (*shared, *filter(Path.is_dir, used)):
        copy_from_debian(path, folder)
    copy_from_nanobind(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(argument) for argument in sys.argv[2:]])
