#!/usr/bin/env bash
# Runs mypy and clang-tidy on lib/python, which need the environment that has nanobind.
set -euo pipefail

tools=${STALLMETER_TOOLS:-$HOME/.cache/stallmeter}/torch
if [[ ! -x $tools/bin/python && -z ${CI:-} ]]; then
  echo "== Skipped: the torch environment is not installed, so lib/python is not linted" >&2
  exit 0
fi

"$tools/bin/mypy" --strict lib/python/stallmeter lib/python/*.py

python_headers=$("$tools/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
nanobind_headers=$("$tools/bin/python" -m nanobind --include_dir)
printf '%s\0' "$PWD"/lib/python/*.cc | xargs -0 -I FILE -P "$(nproc)" \
  clang-tidy --quiet FILE -- -std=c++20 -Wall -Wextra -I"$PWD/lib" -I"$PWD/lib/include" \
  -isystem "$python_headers" -isystem "$nanobind_headers" \
  2> >(grep -v ' warnings\? generated' >&2)
