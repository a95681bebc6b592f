# What the subcommands of ./dev share. They run in the project's root.
set -euo pipefail

# Debian's modules are installed for Debian's Python, which need not be the first on PATH.
python() { PATH=/usr/bin:$PATH command python3 "$@"; }

step() { printf '\n== %s\n' "$*" >&2; }

is_debian_12() { grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; }

# need PACKAGE...: installs those that are missing on Debian 12, and lists them elsewhere.
need() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! is_debian_12; then
    echo "This needs your system's equivalents of these Debian 12 packages: ${missing[*]}" >&2
    return 0
  fi
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "As root, run: apt-get install ${missing[*]}" >&2 && exit 1; }
    as_root=(sudo)
  fi
  step "Installing ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  "${apt[@]}" update || echo "Going on with the package lists as they are." >&2
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs the npm packages that scripts/js pins.
need_node_modules() {
  command -v npm >/dev/null || need npm
  [[ scripts/js/node_modules/.package-lock.json -nt scripts/js/package-lock.json ]] ||
    npm ci --prefix scripts/js --ignore-scripts --no-audit --no-fund
}

# shellcheck disable=SC2034  # the subcommands use it
build_packages=(g++ cmake ninja-build pkg-config libboost1.81-dev libboost-json1.81-dev libboost-url1.81-dev
  libcctz-dev libfmt-dev libhiredis-dev libssl-dev libsystemd-dev libtomlplusplus-dev prometheus-cpp-dev tzdata)

# configure FOLDER [OPTION...]: a new folder compiles each library as one file. One that exists keeps its ways.
configure() {
  local ways=()
  if [[ ! -f $1/CMakeCache.txt ]]; then
    ways=(-G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)
    if command -v ccache >/dev/null; then ways+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  fi
  cmake -S . -B "$1" --log-level=WARNING "${ways[@]}" "${@:2}"
}

# compile FOLDER [TARGET...]
compile() { cmake --build "$1" --parallel "$(nproc)" --target "${2:-all}" "${@:3}"; }

build_program() {
  step "Building build/bin/queue"
  configure build
  compile build queue
}
