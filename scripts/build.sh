#!/usr/bin/env bash
# Build an optimised build/bin/queue
source scripts/common.bash

need_to_build
build_program
