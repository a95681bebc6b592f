#!/usr/bin/env bash
# Build, and watch a pool run a burst of jobs within a limit and a budget
source scripts/common.bash

need "${build_packages[@]}" jq redis-server
build_program
step "The demo, on the project's own files"
PATH=$PWD/build/bin:$PATH examples/demo/run.sh cli/*pp
