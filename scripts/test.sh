#!/usr/bin/env bash
# Run the tests: all, or `unit`, `sanitized`, or `system` or `sanitized-system` with [PYTEST ARGUMENT...]
source scripts/common.bash

# This build is also the one in which warnings are errors, so that build/ suits any compiler.
sanitized_options=(-DCMAKE_BUILD_TYPE=None -DQUEUE_SANITIZE=ON -DQUEUE_STRICT=ON)

# unit_tests FOLDER [CMAKE OPTION...]
unit_tests() {
  configure "$@" -DQUEUE_TESTS=ON
  compile "$1"
  ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error --timeout 300
}

# Most system tests wait, so more run at once than there are cores.
system_tests() {
  need_node_modules
  python -m pytest --quiet --numprocesses "$(($(nproc) + 2))" "$@"
}

test_unit() {
  step "Unit tests"
  unit_tests build
}

test_sanitized() {
  step "Unit tests under ASan and UBSan"
  unit_tests build/sanitized "${sanitized_options[@]}"
}

test_system() {
  build_program
  step "Tests of the built program"
  system_tests "$@"
}

test_sanitized_system() {
  step "Tests of the program under ASan and UBSan"
  configure build/sanitized "${sanitized_options[@]}"
  compile build/sanitized queue
  QUEUE_BIN=$PWD/build/sanitized/bin/queue system_tests "$@"
}

test_all() {
  test_unit
  test_sanitized
  test_system "$@"
  test_sanitized_system -m sanitized_in_ci
}

part=${1:-all}
case $part in
  all | unit | sanitized | system | sanitized-system) ;;
  *) echo "Usage: ./dev test [unit | sanitized | {system | sanitized-system} [PYTEST ARGUMENT...]]" >&2 && exit 2 ;;
esac
need "${build_packages[@]}" catch2 chromium chromium-driver dpkg-dev git groff-base jq libfaketime \
  librapidcheck-dev node-redis nodejs openssl php-cli php-redis prometheus python3-pip python3-pytest python3-pytest-xdist \
  python3-redis python3-selenium python3-setuptools python3-wheel python3-yaml redis-server runsc systemd zsh
need ruby-activejob ruby-bundler ruby-sidekiq
need celery python3-django python3-eventlet python3-gevent
need php-laravel-framework php-sqlite3
"test_${part/-/_}" "${@:2}"
