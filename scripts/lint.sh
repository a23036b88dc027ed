# shellcheck shell=bash
# The linters. Sourced by ./dev.

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

lint() {
  say "clang-format, shellcheck, ruff, mypy"
  files '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror
  files dev .ci/run '*.sh' | xargs -0 shellcheck -x
  local ruff=$STALLMETER_TOOLS/lint/bin/ruff
  if [[ -x $ruff || -n ${CI:-} ]]; then
    "$ruff" check -q .
    "$ruff" format -q --check .
  else
    say "Skipped: ruff is not installed"
  fi
  files 'dashboards/*.py' 'helm/*.py' | xargs -0 mypy --strict

  say "clang-tidy"
  files '*.cc' ':!lib/python' | xargs -0 -n 1 -P "$(nproc)" \
    clang-tidy -p build --quiet --extra-arg=-Wno-unknown-warning-option \
    2> >(grep -v ' warnings\? generated' >&2)
  scripts/lint_python_package.sh
}
