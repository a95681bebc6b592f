#!/usr/bin/env bash
# pack.sh BUILD OUT: makes a Debian package in the folder OUT of the program that has been built in the folder BUILD.
set -euo pipefail
umask 022

build=$(realpath "$1") out=$(realpath "$2") here=$(dirname "$(realpath "$0")")
maintainer=$("$here/maintainer.sh")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# dpkg's tools expect the layout of a source package.
root=debian/queue doc=debian/queue/usr/share/doc/queue
version=$("$build/bin/queue" --version | cut -d ' ' -f 2)

DESTDIR=$work/$root cmake --install "$build" --prefix /usr --strip >/dev/null
mv $root/usr/share/zsh/{site-functions,vendor-completions}
install -D -m 644 "$here/../queue.toml" $root/etc/queue/queue.toml
install -m 644 "$here/../../LICENSE" $doc/copyright
install -m 644 "$here/../../observe/dashboard/web/uplot/LICENSE" $doc/copyright.uplot
{ echo "Maintainer: $maintainer" && cat "$here/control"; } >debian/control
cat >debian/changelog <<END
queue ($version) unstable; urgency=medium

  * Release $version.

 -- $maintainer  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
cp debian/changelog $doc/
gzip -9n $doc/changelog $root/usr/share/man/man1/queue.1

install -D -t $root/DEBIAN "$here"/{postinst,prerm,postrm}
echo /etc/queue/queue.toml >$root/DEBIAN/conffiles
(cd $root && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-shlibdeps $root/usr/bin/queue
dpkg-gencontrol -P$root
dpkg-deb --root-owner-group --build $root "$out"
