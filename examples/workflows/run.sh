#!/usr/bin/env bash
# Runs the workflows in a scratch folder, on a private store. Needs queue, redis-server and python3 on the PATH.
set -euo pipefail

folder=$(mktemp -d)
cp "$(dirname "$0")"/{queue.toml,steps.py,provider.py} "$folder"
cd "$folder"
unset QUEUE_CONFIG QUEUE_REDIS_URL

exec 3< <(exec python3 provider.py)
provider=$!
trap 'kill "$provider"; rm -rf "$folder"' EXIT
read -r PROVIDER_URL <&3
export PROVIDER_URL

work() { queue work --once --workers 4 --log-level warn; }

echo "== The pipeline plans, digs under the provider's budget, runs its children, and waits for approval"
run=$(queue workflow start research '{"topic":"tides"}' --group tenant:acme)
work
queue workflow status "$run"

printf '\n== Once approved, it is summarized\n'
queue workflow signal "$run" approve '{"by":"the editor"}'
work
queue workflow status "$run" --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["state"]["summary"])'

printf '\n== Every run of this planner starts two more, until the guardrail of the first stops them all\n'
run=$(queue workflow start runaway '{"topic":"everything"}')
work
queue workflow status "$run"

printf '\n== This document has a blank page, and the first provider is down. The run gets as far as its approval\n'
run=$(queue workflow start document '{"pages":["one","two","","four"]}' --group tenant:acme)
work
queue workflow status "$run"

printf '\n== Nobody approves it, so the run fails, and the customer is refunded and told\n'
sleep 1.1
work
queue workflow status "$run"
cat ledger
