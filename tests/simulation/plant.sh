#!/bin/bash
# Shows that the simulation can fail: plants one fault at a time in a copy of the source, and
# expects a seed to catch it.
set -euo pipefail
cd "$(dirname "$0")/../.."
# Apart, so that no faulty program takes the place of a built one.
export CARGO_TARGET_DIR=$PWD/target/planted
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r .cargo Cargo.* src tests packaging systemd "$copy"
cd "$copy"

# plant NAME FILE SED-SCRIPT
plant() {
    sed -i.whole "$3" "$2"
    ! cmp -s "$2" "$2.whole" || { echo "$1: the code has changed, so mend this script"; exit 1; }
    cargo test --test simulation >log 2>&1 || true
    grep -q '^seed .* failed' log || { tail log; echo "$1: not caught"; exit 1; }
    echo "$1: $(grep -m1 -o '^seed [0-9]* failed' log): $(grep -m1 -A1 panicked log | tail -n1 | cut -c-80)"
    cat "$2.whole" >"$2"
}

plant 'A follow-up that a reboot cut short counts as delivered' src/model/card/turn_end.rs \
    's/self.outbox.keep_follow_up(now, &reason, step),/self.outbox.confirm_follow_up(step),/'
plant 'Events go to a busy agent' src/model/card/turns.rs \
    's/State::Running => return Some(Hold::Running),//'
plant 'A watch is not told that its target was deleted or shelved' src/model/wait/card_watch.rs \
    's/if let Some(words) = self.final_news(target) {/if target.gone.is_some() {} else &/'
plant "A source's repeated update is stored again" src/daemon/engine/waits/sources.rs \
    's/if seq > before.seq {/if seq >= before.seq {/'
