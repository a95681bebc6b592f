#!/usr/bin/env bash
# Run the tests: all, or `unit`, `sanitized` or `system [PYTEST ARGUMENT...]`
source scripts/common.bash

# unit_tests FOLDER [CMAKE OPTION...]
unit_tests() {
  configure "$@" -DQUEUE_TESTS=ON
  compile "$1"
  ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error --timeout 300
}

test_unit() {
  step "Unit tests"
  unit_tests build
}

# This build is also the one in which warnings are errors, so that build/ suits any compiler.
test_sanitized() {
  step "Unit tests under ASan and UBSan"
  unit_tests build/sanitized -DCMAKE_BUILD_TYPE=None -DQUEUE_SANITIZE=ON -DQUEUE_STRICT=ON
}

test_system() {
  build_program
  step "Tests of the built program"
  # Most of them wait, so more run at once than there are cores.
  python -m pytest --quiet --numprocesses "$(($(nproc) + 2))" "$@"
}

case ${1:-all} in
  all) parts=(unit sanitized system) ;;
  unit | sanitized | system) parts=("$1") ;;
  *) echo "Usage: ./dev test [unit | sanitized | system [PYTEST ARGUMENT...]]" >&2 && exit 2 ;;
esac
need "${build_packages[@]}" catch2 chromium chromium-driver dpkg-dev groff-base jq librapidcheck-dev node-redis \
  nodejs openssl php-cli php-redis prometheus python3-pytest python3-pytest-xdist python3-redis python3-selenium \
  python3-yaml redis-server zsh
for part in "${parts[@]}"; do "test_$part" "${@:2}"; done
