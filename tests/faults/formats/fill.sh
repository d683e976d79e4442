#!/bin/sh
# Stores one of each kind of record, as an ordinary user in the test bed.
set -eu
export PATH="$PATH:/mnt/host" GH_TELEMETRY=false
mkdir -p app .config/stib .config/gh
echo 'GH_TELEMETRY=false' >.config/stib/env
printf '[notifications]\nwebhook = "http://127.0.0.1:9/"\n' >.config/stib/config.toml
printf 'version: "1"\nhttp_unix_socket: %s/github\n' "$HOME" >.config/gh/config.yml
printf 'github.com:\n    user: mock-user\n    oauth_token: dummy\n' >.config/gh/hosts.yml
python3 /mnt/host/support/mock_github.py /mnt/host/scenarios/baseline-five-jobs.json \
    --socket github --speed 0 --at 20 >/dev/null 2>&1 &
cd app
git init -q
git -c user.name=alice -c user.email=alice@example.com commit -q --allow-empty -m start

card() { stib "$@" --agent command -- sh /mnt/host/support/agent.sh; }
monitor() { stib monitor add --allow-unsandboxed --interval 1h "$@"; }
eventually() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }
shows() { stib --json why "$1" | grep "$2"; }

card run 'await never' --title 'In a turn'
card run 'echo Fertig ✓' --title 'Parked, with events' --worktree --allow-monitors --can-delegate
stib wait 2
monitor --card 2 --cmd 'echo delivered' --once
stib wait 2 --until 'done'
stib stop 2
monitor --card 2 --cmd 'echo kept; exit 3' --expires 30d --description 'a failing one' || [ $? = 4 ]
card run 'echo later' --at 7d --title 'Deferred'
card run --title 'Waiting'
monitor --card 4 --cmd 'echo same' --on-change --match same --ok-exit 0,1
stib monitor watch-card 3 --card 4 --until 'done' --expires 30d
eventually test -S ../github
stib actions watch --card 4 --repo acme/widgets --branch main --event schedule
stib actions stop --card 4 --all
stib actions watch --card 4 --repo acme/widgets --branch main
eventually shows 4 ' running'
stib when time 30d --card 4 --description 'a reminder'
stib when time --cron '0 9 1 1 *' --card 4
stib when file out/report.pdf --card 4 --expires 30d
stib when file . --changed --card 2
touch new
eventually shows 2 '"queuedEvents":3'
card run "report '{\"state\": \"waiting_input\"}'" --title 'Asking'
eventually shows 5 '"live":false'
card cards create 'echo draft'
card cards create 'echo unwanted'
stib cards archive 7
card projects agent start
card run --title 'With jobs'
stib job start --card 9 --allow-unsandboxed --cmd 'echo over'
stib wait 9 --until 'done'
stib job start --card 9 --allow-unsandboxed --ready serving --cmd 'echo serving; exec sleep 600'
eventually shows 9 ': serving'
stib wait 9 --until 'done'
stib emit deployed 'too early'
stib when event deployed --card 9
stib when card 3 5 --card 9
stib when card 3 5 --card 9
stib when log new --match ERROR --card 9
stib when exit 1 --card 9
stib when port 9 --card 9
stib when unit dbus --card 9
monitor --card 9 --cmd 'exit 1' --until-success
stib columns add Review --prompt 'Review it'
stib columns set Doing --hand-off
stib projects add-member bob
stib cards share 2 bob
