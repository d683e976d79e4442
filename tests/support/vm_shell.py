"""Runs commands in a virtual machine, one at a time, over its second serial port.

vm_shell.py serve                 in the machine
vm_shell.py SOCKET COMMAND...     outside it; stdin, stdout, stderr and the exit status pass through

Each request and each reply is one line of JSON. If the machine is down, the exit status is 255.
"""

import json
import socket
import subprocess
import sys
import tty

UNREACHABLE = 255


def serve() -> None:
    with open("/dev/ttyS1", "rb") as requests, open("/dev/ttyS1", "w") as replies:
        tty.setraw(requests)
        print("vm_shell is ready", flush=True)
        for request in requests:
            command, given = json.loads(request)
            ran = subprocess.run(command, input=given, capture_output=True, text=True, errors="replace", check=False)
            print(json.dumps([ran.returncode, ran.stdout, ran.stderr]), file=replies, flush=True)


def call(address: str, command: list[str]) -> int:
    with socket.socket(socket.AF_UNIX) as machine:
        try:
            machine.connect(address)
            machine.sendall(json.dumps([command, sys.stdin.read()]).encode() + b"\n")
            status, out, err = json.loads(machine.makefile("rb").readline())
        except (OSError, ValueError):
            return UNREACHABLE
    sys.stdout.write(out)
    sys.stderr.write(err)
    return int(status)


if sys.argv[1:] == ["serve"]:
    serve()
else:
    sys.exit(call(sys.argv[1], sys.argv[2:]))
