#!/bin/sh
# The tests' `command` agent. It keeps each message in ~/inbox.CARD, ended by a NUL. It runs a
# person's message as shell code, and for a follow-up ~/on-follow-up.CARD if there is one.
message=$(cat)
printf '%s\0' "$message" >>"$HOME/inbox.$STIB_CARD"

# Holds the turn until the test makes the file ~/$1.
await() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }

case $message in
'<stib-follow-up'*) eval "$(cat "$HOME/on-follow-up.$STIB_CARD" 2>/dev/null)" ;;
*) eval "$message" ;;
esac
