#!/usr/bin/env bash
# Build, and retake the README's picture of the dashboard; with FOLDER, also every page, wide and narrow
source scripts/common.bash

need "${build_packages[@]}" chromium chromium-driver python3-redis python3-selenium redis-server
build_program
step "The dashboard of a busy pool"
mkdir -p "${1:-.}"
/usr/bin/python3 tests/system/screenshot.py docs/dashboard.png "$@"
