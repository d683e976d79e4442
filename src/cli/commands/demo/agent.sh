#!/bin/sh
# The agent of `stib demo`. Stib runs it once for each turn, with the message on stdin.
set -eu

message=$(cat)
case $message in
'<stib-follow-up'*)
    echo "I am back, in a new process. The news: $(printf '%s\n' "$message" | sed -n 's/^| //p')"
    ;;
*)
    echo "I will not poll. I run: stib monitor add --cmd 'cat build.result' ..."
    stib monitor add --cmd 'cat build.result' --ok-exit 0,1 --interval 1s --once \
        --description 'the build' --allow-unsandboxed 2>/dev/null
    ;;
esac
