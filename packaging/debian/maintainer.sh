#!/usr/bin/env bash
# Prints the package's maintainer, "Name <address>": from DEBEMAIL and DEBFULLNAME as dch reads them, or else from git.
set -euo pipefail

from_git() { git -C "$(dirname "$0")" config "user.$1" 2>/dev/null || true; }

name=${DEBFULLNAME:-} address=${DEBEMAIL:-$(from_git email)}
if [[ $address =~ ^(.*[^\ ])?\ *\<(.*)\>$ ]]; then
  name=${name:-${BASH_REMATCH[1]}} address=${BASH_REMATCH[2]}
fi
name=${name:-$(from_git name)}

if [[ ! $name =~ ^[^\<\>[:cntrl:]]+$ || ! $address =~ ^[^\<\>@[:space:]]+@[^\<\>@[:space:]]+$ ]]; then
  echo "The package needs a maintainer's name and address, and has \"$name <$address>\"." \
    "Set DEBEMAIL=\"Name <address>\", or git's user.name and user.email." >&2
  exit 2
fi
echo "$name <$address>"
