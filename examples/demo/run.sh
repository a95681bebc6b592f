#!/usr/bin/env bash
# Pushes two jobs for each file named on the command line, and shows the pool at work. Needs queue and jq on PATH.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
unset QUEUE_REDIS_URL
export QUEUE_CONFIG=$here/queue.toml QUEUE_NAMESPACE=demo-$EPOCHSECONDS-$$
samples=$(mktemp)
trap 'rm -f "$samples"; jobs -pr | xargs -r kill' EXIT

echo "Pushing a job to archive and a job to checksum each of $# files."
realpath -z -- "$@" | xargs -0 stat --printf '%s %n\0' | jq -Rsc '
  split("\u0000")[] | capture("(?<size>[0-9]+) (?<text>.*)"; "p")
  | {handler: "archive", text, cost: ([1 + (.size | tonumber / 1000 | floor), 5] | min)}, {handler: "checksum", text}
' | queue push --jsonl - >/dev/null

printf '\n$ queue work --once --min-workers 1 --max-workers 6\n\n'
printf '%-13s%-16s%-19s%8s%6s\n' workers 'archive limit' 'cost budget' waiting 'done'
queue work --once --min-workers 1 --max-workers 6 --log-level warn &
supervisor=$!
while kill -0 "$supervisor" 2>/dev/null; do
  queue status --json | tee -a "$samples" | jq -r -L "$here" 'include "show"; progress'
  sleep 0.25
done
wait "$supervisor"

printf '\n$ queue status\n\n'
queue status
echo
jq -rs -L "$here" 'include "show"; peaks' "$samples"
queue jobs --state succeeded --limit $((2 * $#)) --json | jq -r '.[] | select(.handler == "archive").id' |
  xargs -n 1 queue job --json | jq -rs -L "$here" 'include "show"; savings'
queue status --json | jq -er --argjson all $((2 * $#)) '
  .jobs.succeeded | "\(.) of \($all) jobs succeeded.", if . == $all then empty else "" | halt_error(1) end'
