#!/bin/bash
# Lints and type-checks the package. Needs npm and Node 22.19 or later. The tools are installed
# beside a copy, since a node_modules here would take the place of the modules that Pi supplies.
# With --write, it first formats the sources and applies the linter's safe fixes.
set -euo pipefail
package=$(cd "$(dirname "$0")" && pwd)
tools=(
    @biomejs/biome@2.6.11
    typescript@7.1.2
    @types/node@22.20.8
    @earendil-works/pi-coding-agent@1.10.0
    @earendil-works/pi-tui@1.10.0
    typebox@1.3.27
)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

npm install --prefix "$work" --no-audit --no-fund --no-package-lock --ignore-scripts \
    --prefer-offline --loglevel=error "${tools[@]}"
cd "$package"
"$work/node_modules/.bin/biome" check --error-on-warnings "$@" .
cp -r "$package" "$work/package"
"$work/node_modules/.bin/tsc" --project "$work/package"
