#!/usr/bin/env bash
# Makes build/base-image.tar: a small Debian 12 with what build/queue_*.deb depends on, since the guest has no network.
source scripts/common.bash

need buildah crun mmdebstrap podman
wanted=$(dpkg-deb --field build/queue_*.deb Depends | tr , '\n' | awk '{ printf "%s,", $1 }')ca-certificates
if [[ -f build/base-image.tar ]] && grep -qsxF "$wanted" build/base-image.packages; then exit; fi

step "Making a base image"
# The guest hashes every byte several times, so what nothing there uses is left out.
# shellcheck disable=SC2016  # mmdebstrap gives the hook its $1
mmdebstrap --quiet --variant=apt --include="$wanted" --skip=chroot/mount,output/dev \
  --dpkgopt='path-exclude=/usr/share/'{doc,locale,man,zoneinfo}'/*' --dpkgopt='path-exclude=/usr/lib/*/gconv/*' \
  --customize-hook='rm -f "$1"/etc/apt/sources.list "$1"/etc/apt/sources.list.d/*' \
  --customize-hook='rm -rf "$1"/usr/share/perl "$1"/usr/lib/*/perl "$1"/usr/lib/*/libperl.*' \
  bookworm build/base-image.tar </dev/null
echo "$wanted" >build/base-image.packages
