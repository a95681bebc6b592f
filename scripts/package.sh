#!/usr/bin/env bash
# Build the Debian package, build/queue_VERSION_ARCHITECTURE.deb
source scripts/common.bash

# This refuses before the build, which takes minutes.
packaging/debian/maintainer.sh >/dev/null
need "${build_packages[@]}" dpkg-dev
build_program
step "Packing it"
rm -f build/queue_*.deb
packaging/debian/pack.sh build build
