#!/bin/sh
# The tests' `command` agent. It appends each message to ~/inbox.CARD, ended by a NUL. It runs a
# person's message as shell code. For a follow-up it runs ~/on-follow-up.CARD, and for Stib's
# resume message ~/on-resume.CARD.
message=$(cat) || exit
printf '%s\0' "$message" >>"$HOME/inbox.$STIB_CARD"

# Holds the turn until the test makes the file ~/$1.
await() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }

report() { echo "$1" | stib report; }

# Leaves a background task behind, which lasts until the test makes the file ~/$1.
task() {
    report '{"background": {"tasks": [{"id": "t1", "description": "build"}]}}'
    { await "$1" && report '{"background": {}}'; } >/dev/null 2>&1 &
}

case $message in
'<stib-follow-up'*) eval "$(cat "$HOME/on-follow-up.$STIB_CARD" 2>/dev/null)" ;;
'<stib-resume'*) eval "$(cat "$HOME/on-resume.$STIB_CARD" 2>/dev/null)" ;;
*) eval "$message" ;;
esac
