#!/bin/bash
# Installs the real programs that the real-system suites drive, at pinned versions, into a folder of
# their own. Needs root, apt and micromamba. What is there already is kept.
set -euo pipefail
tools=${STIB_TEST_TOOLS:-/var/tmp/stib-tools}
agents=(
    @anthropic-ai/claude-code@2.1.358
    @openai/codex@0.177.3
    @earendil-works/pi-coding-agent@1.10.0
    opencode-ai@1.19.5
    @agentclientprotocol/claude-agent-acp@0.101.0
)
mkdir -p "$tools/bin"

[ -x "$tools/node/bin/node" ] || micromamba create -qy -p "$tools/node" -c conda-forge nodejs=22
[ -x "$tools/gh-new/bin/gh" ] || micromamba create -qy -p "$tools/gh-new" -c conda-forge gh=2.102.0
if [ ! -x "$tools/gh-old/usr/bin/gh" ]; then
    (cd "$tools" && apt-get -qq -o APT::Sandbox::User=root download gh && dpkg -x gh_*.deb gh-old && rm gh_*.deb)
fi
[ -x "$tools/ntfy/bin/ntfy" ] || micromamba create -qy -p "$tools/ntfy" -c conda-forge ntfy=2.21.0
# A desktop: those of its packages that this machine lacks, unpacked. The tests lay them over /usr.
if [ ! -d "$tools/desktop" ]; then
    rm -rf "$tools/desktop.new" && mkdir -p "$tools/desktop.new/usr"
    (
        cd "$tools/desktop.new"
        apt-get -s --no-install-recommends --no-upgrade install dunst xvfb dbus-daemon dbus-bin |
            awk '$1 == "Inst" { print $2 }' | xargs -r apt-get -qq -o APT::Sandbox::User=root download
        find . -maxdepth 1 -name '*.deb' -exec dpkg -x {} . ';' -delete
    )
    mv "$tools/desktop.new" "$tools/desktop"
fi
if [ "$(cat "$tools/agents/installed" 2>/dev/null)" != "${agents[*]}" ]; then
    PATH=$tools/node/bin:$PATH npm install --prefix "$tools/agents" --no-audit --no-fund \
        --ignore-scripts --loglevel=error "${agents[@]}"
    echo "${agents[*]}" >"$tools/agents/installed"
fi

# The mock of pull requests runs queries against GitHub's own schema.
graphql=(graphql-core==3.3.2 @octokit/graphql-schema@16.0.0)
if [ "$(cat "$tools/graphql/installed" 2>/dev/null)" != "${graphql[*]}" ]; then
    python3 -m venv --clear "$tools/graphql"
    "$tools/graphql/bin/pip" install -q "${graphql[0]}"
    PATH=$tools/node/bin:$PATH npm install --prefix "$tools/graphql" --no-audit --no-fund \
        --ignore-scripts --loglevel=error "${graphql[1]}"
    echo "${graphql[*]}" >"$tools/graphql/installed"
fi

# Relative links, so that the folder also works where the test bed mounts it.
link() { ln -sfn "../$1" "$tools/bin/$2"; }
link node/bin/node node
link ntfy/bin/ntfy ntfy
link agents/node_modules/@anthropic-ai/claude-code-linux-x64/claude claude
link agents/node_modules/opencode-linux-x64/bin/opencode opencode
for program in codex pi claude-agent-acp; do
    link "agents/node_modules/.bin/$program" "$program"
done
