#!/usr/bin/env bash
# Audit a fleet under random kills, freezes and cuts: [--seed N] [--jobs N] [--workflows N] [--faults N]
source scripts/common.bash

need "${build_packages[@]}" python3-redis redis-server ruby-sidekiq
[[ -v QUEUE_BIN ]] || build_program >&2
PYTHONPATH=tests:tests/system python -m chaos "$@"
