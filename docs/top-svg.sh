#!/bin/sh
# Makes docs/top.svg again, from the screen of the real `stib top`. Needs what tests/real-system.sh needs.
set -eu
cd "$(dirname "$0")/.."
STIB_PICTURE=$PWD/docs/top.svg exec tests/real-system.sh top::picture
