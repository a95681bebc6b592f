#!/usr/bin/env bash
# Measure queue beside BullMQ, Sidekiq, Celery, RQ and Laravel
source scripts/common.bash

need "${build_packages[@]}" nodejs php-cli php-laravel-framework php-mbstring php-redis python3-celery \
  python3-hiredis python3-redis python3-rq redis-server ruby-hiredis ruby-sidekiq
command -v npm >/dev/null || need npm
if ! cmp --silent bench/drivers/package.json build/bench/node_modules/installed.json; then
  step "Installing BullMQ in build/bench"
  install -D --mode 644 bench/drivers/package.json build/bench/package.json
  npm install --prefix build/bench --no-audit --no-fund >&2
  cp bench/drivers/package.json build/bench/node_modules/installed.json
fi
[[ -v QUEUE_BIN ]] || build_program >&2
step "Measuring"
PYTHONPATH=bench python -m compare "$@"
