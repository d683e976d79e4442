#!/bin/bash
# Builds the .deb of the last release from this repository's history, for the test of an upgrade.
# It goes to released/ in the tools' folder. What is there already is kept.
set -euo pipefail
cd "$(dirname "$0")/../.."
commit=19363ed
out=${STIB_TEST_TOOLS:-/var/tmp/stib-tools}/released
[ "$(cat "$out/commit" 2>/dev/null)" != $commit ] || exit 0
git cat-file -e $commit || { echo "The upgrade test needs the history: git fetch --unshallow" >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git archive $commit | tar -x -C "$work"
# The shared build folder saves compiling the libraries again. The different profile keeps the old
# programs' files in it apart from the new ones'.
CARGO_BUILD_BUILD_DIR=${CARGO_TARGET_DIR:-$PWD/target} cargo build --locked --manifest-path "$work/Cargo.toml" \
    --target-dir "$work/target" --config profile.dev.package.stib.debug-assertions=false \
    --config profile.dev.package.stib.incremental=false
rm -rf "$out"
"$work/packaging/build.sh" --programs "$work/target/debug" --quick --revision 0 --out "$out"
echo $commit >"$out/commit"
