#!/bin/bash
# Makes the fixtures of a storage format with its release's programs, in the test bed: N.db is a
# backup, N.tar.gz is the state folder as a clean stop left it, and N.json is what that release
# answered. A released format's fixtures are never made again.
#   sudo tests/faults/formats/make.sh N [PROGRAMS_FOLDER]     after tests/real-system.sh has run
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/../../.."
format=${1:?give the number of the format}
programs=${2:-target/debug}
tools=${STIB_TEST_TOOLS:-/var/tmp/stib-tools}
BIND=$(mktemp -d)
export BIND NAME=fixture
trap 'tests/support/testbed.sh down; rm -rf "$BIND"' EXIT
cp -r systemd tests/support tests/actions/scenarios "$here/fill.sh" "$tools/gh-new/bin/gh" \
    "$programs"/stib{,d,-worker,-worker-full,-spawn} "$BIND"
chmod -R a+rX "$BIND"

inside() { tests/support/testbed.sh exec "$@"; }
tests/support/testbed.sh up
inside /mnt/host/systemd/install.sh system /mnt/host
inside runuser -l alice -c 'sh /mnt/host/fill.sh'
inside stib backup /root/backup
inside cat /root/backup >"$here/$format.db"
inside python3 - >"$here/$format.json" <<'PYTHON'
import json, socket, time

def answer(method, **parameters):
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.connect("/run/stib/stibd.sock")
        daemon.sendall(json.dumps({"method": f"org.stib.Stib1.{method}", "parameters": parameters}).encode() + b"\0")
        daemon.shutdown(socket.SHUT_WR)
        reply = json.loads(daemon.makefile().read().rstrip("\0"))
    assert "error" not in reply, reply
    return json.dumps([{"method": method, "parameters": parameters}, reply["parameters"]])

# The first card is in a turn, which will not outlast the restore.
answers = [answer("ListProjects")]
for card in json.loads(answer("ListCards", all=True))[1]["cards"][1:]:
    answers += [answer(method, card=str(card["id"])) for method in ("Why", "Logs", "ActionsStatus")]
print(f'{{"at": {time.time_ns() // 10**6}, "answers": [', ",\n".join(answers), "]}", sep="\n")
PYTHON
inside systemctl stop stibd.socket stibd
inside tar -C /var/lib/stib --numeric-owner -c . | gzip -9 >"$here/$format.tar.gz"
