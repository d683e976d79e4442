#!/bin/sh
# The agent of `stib demo`. Stib runs it once for each turn, with the message on stdin.
set -eu

message=$(cat)
case $message in
'<stib-follow-up'*)
    echo "I am back, in a new process. I will fix this: $(printf '%s\n' "$message" | sed -n 's/^| FAILED //p')"
    ;;
*)
    echo "I will not poll. I run: stib job start --allow-unsandboxed -- sh tests.sh"
    stib job start --allow-unsandboxed --description 'the tests' -- sh tests.sh 2>/dev/null
    ;;
esac
