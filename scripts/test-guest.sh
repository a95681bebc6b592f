#!/usr/bin/env bash
# Test on a real kernel in QEMU: every scenario, or `NAME [PYTEST ARGUMENT...]` for tests/guest/test_NAME.py
source scripts/common.bash

# A scenario is a pytest file with the fixtures of guest_fixtures.py. It runs once for each of its lines
# "# guest: OPTION...", in a guest that tests/guest/boot.sh starts with those options. $GUEST picks among the lines.
# A line "# before: COMMAND" makes on the host what would be slow to make in the guest.
run_scenario() {
  local file=$1 guests guest options
  mapfile -t guests < <(sed -n 's/^# guest: //p' "$file" | grep -F -- "${GUEST:-}")
  ((${#guests[@]})) || { echo "$file has no line \"# guest: ${GUEST:-OPTION...}\"" >&2 && exit 2; }
  bash -ec "$(sed -n 's/^# before: //p' "$file")"
  for guest in "${guests[@]}"; do
    step "$file, in a guest with $guest"
    read -ra options <<<"$guest"
    tests/guest/boot.sh "${options[@]}" -- \
      env PYTHONPATH=tests/guest:tests/system PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
      /usr/bin/python3 -m pytest -p guest_fixtures --basetemp /mnt/disk/tests --quiet "$file" "${@:2}" || failed=1
  done
}

files=(tests/guest/test_*.py)
if (($#)); then
  [[ -f tests/guest/test_$1.py ]] || { echo "There is no tests/guest/test_$1.py, only ${files[*]}" >&2 && exit 2; }
  files=("tests/guest/test_$1.py")
fi
need "${build_packages[@]}" adduser procps python3-pytest python3-redis redis-server
build_program
failed=0
for file in "${files[@]}"; do run_scenario "$file" "${@:2}"; done
exit "$failed"
