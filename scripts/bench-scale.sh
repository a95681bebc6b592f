#!/usr/bin/env bash
# Measure the store with a million blocked jobs
source scripts/common.bash

need "${build_packages[@]}" python3-redis redis-server
configure build
python bench/scale.py build/embedded/library_lua.list "$@"
