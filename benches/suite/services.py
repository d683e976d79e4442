"""Stib's system service and pueue's daemon, set up in the container."""

import json
import socket
import subprocess
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from .container import APP, PROGRAMS, as_root, run, run_as_root, until

Json = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

STIB = "/usr/local/bin/stib"
PUEUE = "/usr/local/bin/pueue"
SOCKET = "/run/stib/stibd.sock"
STATE = "/var/lib/stib"
MONITORS_PER_CARD = 8
HOUR = 3600
NO_WAKE_LIMIT = "delivery.wakes_per_hour = 1000000\ndelivery.wakes_per_day = 1000000\n"


class Stib:
    """The system service, and a client of its socket. Starting `stib` for each call would make set-up slow."""

    def __init__(self, settings: str = "") -> None:
        with as_root():
            Path("/etc/stib").mkdir()
            Path("/etc/stib/stibd.toml").write_text(settings)
            installer = ["/mnt/host/systemd/install.sh", "system", str(PROGRAMS)]
            subprocess.run(installer, check=True, capture_output=True)
        self.thread_local = threading.local()

    def unit(self, name: str) -> int:
        """A property of stibd.service. Root's systemctl avoids the bus, where its disconnecting would wake the daemon."""
        return int(run_as_root("systemctl", "show", "--value", "--property", name, "stibd.service"))

    def call(self, method: str, **parameters: object) -> Json:
        if not hasattr(self.thread_local, "socket"):
            self.thread_local.socket = socket.socket(socket.AF_UNIX)
            self.thread_local.socket.connect(SOCKET)
        request = {"method": f"org.stib.Stib1.{method}", "parameters": parameters}
        self.thread_local.socket.sendall(json.dumps(request).encode() + b"\0")
        received = b""
        while not received.endswith(b"\0"):
            if not (piece := self.thread_local.socket.recv(1 << 16)):
                raise ConnectionError(f"the daemon hung up on {method}")
            received += piece
        response = json.loads(received[:-1])
        if "error" in response:
            raise RuntimeError(f"{method}: {response}")
        reply: Json = response["parameters"]
        return reply

    def disconnect(self) -> None:
        """Closes this thread's connection, so that the next call connects as the current user."""
        if connection := vars(self.thread_local).pop("socket", None):
            connection.close()

    def card(self, agent: str = "cat >/dev/null", **more: object) -> str:
        """Makes a card whose agent is the shell script `agent`. The script starts once the card has a message."""
        spec = {"name": "command", "kind": "command", "program": "sh", "args": ["-c", agent]}
        return str(self.call("Run", agent=spec, place={"directory": str(APP), "owned": True}, **more)["card"]["id"])

    def monitor(self, card: str, command: str, seconds: int) -> None:
        spec = {"command": command, "intervalMs": seconds * 1000, "directory": str(APP), "allowUnsandboxed": True}
        first_run = self.call("AddMonitor", card=card, monitor=spec)["firstRun"]
        if first_run["status"] != "success":
            raise RuntimeError(f"a first run did not succeed: {first_run}")

    def arm(self, card: str, kind: str, **options: object) -> None:
        if not (reply := self.call("ArmWait", card=card, wait={"kind": kind, "options": options}))["armed"]:
            raise RuntimeError(f"a wait was not armed: {reply}")

    def waiting_card(self) -> str:
        card = self.card()
        self.monitor(card, "true", HOUR)
        return card


def in_parallel(act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Calls `act` on 32 items at a time, since the daemon commits concurrent calls together."""
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(act, items))


def start_pueue() -> int:
    """Returns the daemon's pid, once it has one finished task."""
    run_as_root("install", str(PROGRAMS / "pueue"), str(PROGRAMS / "pueued"), "/usr/local/bin")
    daemon = subprocess.Popen(["pueued"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    until(lambda: subprocess.run([PUEUE, "status"], capture_output=True, check=False).returncode == 0)
    run(PUEUE, "add", "true")
    until(is_pueue_idle)
    return daemon.pid


def is_pueue_idle() -> bool:
    """Whether all tasks are done. `pueue wait` is not used, since it checks only every two seconds."""
    tasks = json.loads(run(PUEUE, "status", "--json"))["tasks"]
    return all("Done" in task["status"] for task in tasks.values())
