#!/bin/bash
# Shows that the tests of the promise can fail. It plants one fault at a time in a copy of the source,
# and expects a test to catch it. Arguments choose among the tests: simulation, kills, power_cuts.
# The default is the first two, since the last needs root and what tests/power-cuts.sh installs.
set -euo pipefail
cd "$(dirname "$0")/.."
chosen=" ${*:-simulation kills} "
# Apart, so that no faulty program takes the place of a built one.
export CARGO_TARGET_DIR=${PLANTED_TARGET_DIR:-$PWD/target/planted} RUST_BACKTRACE=0
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z | xargs -0 cp -a --parents -t "$copy"
cd "$copy"

simulation() { cargo test --test simulation; }
kills() { KILLS=200 cargo test --test main "faults::kills::killing_$1" -- --skip pull_request; }
power_cuts() { cargo build --profile optimized && STIB_TEST_PROGRAMS=$CARGO_TARGET_DIR/optimized CUTS=5 \
    cargo test --test main "faults::power_cuts::$1" -- --ignored; }

# plant NAME FILE SED-SCRIPT TEST...
plant() {
    [[ $chosen == *" $4 "* ]] || return 0
    sed -i.whole "$3" "$2"
    ! cmp -s "$2" "$2.whole" || { echo "$1: the code has changed, so mend this script"; exit 1; }
    "${@:4}" >log 2>&1 || true
    grep -q '^test result: FAILED' log || { tail log; echo "$1: not caught"; exit 1; }
    echo "$1: caught by ${*:4}: $(grep -m1 -o '^seed [0-9]*' log || true) $(grep -m1 -A1 panicked log | tail -n1 | cut -c-100)"
    cat "$2.whole" >"$2"
}

plant 'A follow-up that a reboot cut short counts as delivered' src/model/card/turn_end.rs \
    's/self.outbox.keep_follow_up(now, &reason, step),/self.outbox.confirm_follow_up(step),/' simulation
plant 'Events go to a busy agent' src/model/card/turns.rs \
    's/State::Running => return Some(Hold::Running),//' simulation
plant 'A watch is not told that its target has left the board' src/model/wait/card_watch.rs \
    's/if let Some(words) = self.final_news(target) {/if target.gone.is_some() {} else &/' simulation
plant "A source's repeated update is stored again" src/daemon/engine/waits/sources.rs \
    's/if seq > before.seq {/if seq >= before.seq {/' simulation
plant "A job's worker is not recorded before it gets the command" src/daemon/engine/waits/jobs.rs \
    's/if let Trigger::Source(job) = &mut wait.trigger {/if false \&\& let Trigger::Source(job) = \&mut wait.trigger {/' simulation
plant 'A checkpoint is stored before its events' src/daemon/engine/waits/sources.rs \
    's/^            self.feed.announce(&stored.card, ChangeKind::Card);/self.store.commit()?; self.store.begin()?; &/' kills the_daemon
plant "A log's lines are stored without their checkpoint" src/sources/log/file.rs \
    's/self.search.has_found() || !is_near/!is_near/' kills the_daemon
plant "A killed worker's processes are left" src/launch/mod.rs \
    's/^        descendants::kill_leftovers(/true || &/' kills workers
plant 'Commits are not synced' src/store/files/opening.rs \
    's/synchronous = FULL/synchronous = OFF/' power_cuts all_that
plant 'A log is not synced before its checkpoint' src/sources/log/syncs.rs \
    's/drop(file.sync_data())/drop(file.metadata())/' power_cuts a_log
