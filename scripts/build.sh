#!/usr/bin/env bash
# Build an optimised build/bin/queue
source scripts/common.bash

need "${build_packages[@]}"
build_program
