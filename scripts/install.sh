# shellcheck shell=bash
# Installs what ./dev needs. Sourced by it.

# shellcheck disable=SC2034
{
  BUILD_PACKAGES=(g++ cmake ninja-build libabsl-dev libcivetweb-dev libcli11-dev libisal-dev
    libprotozero-dev libyaml-cpp-dev nlohmann-json3-dev)
  TEST_PACKAGES=(golang-github-prometheus-client-model-dev libbenchmark-dev libcurl4-openssl-dev
    libgmock-dev libgtest-dev libprotobuf-dev ocl-icd-opencl-dev pocl-opencl-icd prometheus prometheus-cpp-dev
    prometheus-pushgateway protobuf-compiler python3-jsonschema python3-prometheus-client
    python3-protobuf python3-pytest python3-yaml wrk zlib1g-dev)
  SLOW_TEST_PACKAGES=(ccache chromium chromium-driver clang clang-format clang-tidy curl dpkg-dev file
    git iproute2 libclang-rt-dev locales-all mpich mypy openmpi-bin openssl python3-selenium shellcheck
    victoria-metrics)
}

export STALLMETER_TOOLS=${STALLMETER_TOOLS:-$HOME/.cache/stallmeter}

need_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian, so nothing is installed. You need the equivalents of: $*"
    return
  fi
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  say "Installing Debian packages: ${missing[*]}"
  "${sudo[@]}" apt-get update -qq

  # Debian would start the servers among them on every interface. The tests start their own.
  local server
  for server in prometheus prometheus-pushgateway victoria-metrics; do
    if [[ -d /run/systemd/system && " ${missing[*]} " == *" $server "* ]]; then
      say "Masking the $server service; 'systemctl unmask $server' undoes that"
      "${sudo[@]}" systemctl mask "$server.service"
    fi
  done
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Each tests/environments/NAME.txt lists the conda-forge packages for $STALLMETER_TOOLS/NAME.
need_environments() {
  if ! command -v micromamba >/dev/null; then
    say "micromamba is missing, so what needs conda-forge is skipped"
    return
  fi
  local list prefix
  for list in tests/environments/*.txt; do
    prefix=$STALLMETER_TOOLS/$(basename "$list" .txt)
    cmp -s "$list" "$prefix/packages.txt" && continue
    say "Installing from conda-forge into $prefix: $(xargs <"$list")"
    micromamba create -y -q -p "$prefix" --override-channels -c conda-forge -f "$list" >/dev/null
    cp "$list" "$prefix/packages.txt"
  done
}
