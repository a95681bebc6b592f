#!/usr/bin/env bash
# Replay mixes of job sizes, beside pools of a fixed size; `--help` lists the options
source scripts/common.bash

need "${build_packages[@]}" redis-server
[[ -v QUEUE_BIN ]] || build_program
python bench/job_sizes.py "${QUEUE_BIN:-build/bin/queue}" "$@"
