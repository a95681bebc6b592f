#!/usr/bin/env bash
# Measure 100,000 schedules, at rest and all due at once
source scripts/common.bash

need "${build_packages[@]}" python3-redis redis-server
[[ -v QUEUE_BIN ]] || build_program
python bench/schedules.py "${QUEUE_BIN:-build/bin/queue}"
