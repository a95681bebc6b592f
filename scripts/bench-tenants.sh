#!/usr/bin/env bash
# Measure the store with 100,000 tenants on plans
source scripts/common.bash

need "${build_packages[@]}" python3-redis redis-server
[[ -v QUEUE_BIN ]] || build_program
python bench/tenants.py "${QUEUE_BIN:-build/bin/queue}" "$@"
