#!/bin/sh
# The payload is a path. The result is the file's size before and after compression.
set -eu
path=$(cat)
[ -r "$path" ] || { echo "cannot read $path" >&2 && exit 65; } # 65: no retry would help
echo "$(wc -c <"$path") $(gzip -9 <"$path" | wc -c)"
sleep 0.3 # stands in for an upload
