"""A scratch home with a daemon of its own. For the benchmarks of watches, its real gh talks to a mock of GitHub."""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
REPO = ["--repo", "acme/widgets"]


@dataclass
class Person:
    """A scratch home, and the variables with which programs run in it."""

    home: Path
    variables: dict[str, str]

    def write(self, name: str, text: str) -> None:
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o600)

    def start(self, *command: str, stderr: int | None = None) -> subprocess.Popen[str]:
        return subprocess.Popen(
            command, env=self.variables, cwd=self.home, stdout=subprocess.PIPE, stderr=stderr, text=True
        )

    def run(self, *command: str) -> str:
        return subprocess.run(
            command, env=self.variables, cwd=self.home, capture_output=True, text=True, check=True
        ).stdout

    def stib(self, *arguments: str) -> Json:
        data: Json = json.loads(self.run("stib", "--json", *arguments))["data"]
        return data

    def requests(self) -> list[Json]:
        """The mock's log."""
        return [json.loads(line) for line in (self.home / "requests").read_text().splitlines()]

    @contextmanager
    def daemon(self) -> Iterator[int]:
        with self.start("stibd", "--state-dir", "state", stderr=subprocess.DEVNULL) as daemon:
            try:
                while not Path(self.variables["STIB_SOCKET"]).exists() and daemon.poll() is None:
                    time.sleep(0.05)
                yield daemon.pid
            finally:
                daemon.terminate()

    def card(self, *agent: str) -> str:
        return str(self.stib("run", "--agent", "command", "--", *agent)["id"])


@contextmanager
def scratch_home(path: str, files: dict[str, str]) -> Iterator[Person]:
    """A person with `path` as their PATH, and `files` in their home."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {
            "HOME": folder,
            "TMPDIR": folder,
            "PATH": path,
            "STIB_SOCKET": f"{folder}/state/stibd.sock",
            # No notification may reach the desktop of whoever runs this.
            "XDG_RUNTIME_DIR": f"{folder}/run",
        }
        user = Person(Path(folder), variables)
        for name, text in files.items():
            user.write(name, text)
        yield user


@contextmanager
def person(path: str, scenario: Json, mock_command: list[str]) -> Iterator[Person]:
    """A person with `path` as their PATH, for as long as their mock serves `scenario`."""
    files = {
        "scenario.json": json.dumps(scenario),
        ".config/gh/hosts.yml": "github.com:\n    user: mock-user\n    oauth_token: dummy\n",
        ".config/stib/env": "GH_TELEMETRY=false\n",
    }
    with scratch_home(path, files) as user:
        user.write(".config/gh/config.yml", f'version: "1"\nhttp_unix_socket: {user.home}/socket\n')
        user.variables |= {"GH_TELEMETRY": "false", "GH_NO_UPDATE_NOTIFIER": "1"}
        with user.start(*mock_command, "scenario.json", "--socket", "socket", "--log", "requests") as mock:
            try:
                assert mock.stdout and mock.stdout.readline() == "ready\n"
                yield user
            finally:
                mock.terminate()


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the options that `search_path` reads."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gh", type=Path, required=True, help="the gh program to use")
    parser.add_argument("--programs", type=Path, default=ROOT / "target/release", help="where stib is built")
    return parser


def search_path(options: argparse.Namespace) -> str:
    return f"{options.gh.absolute().parent}:{options.programs.absolute()}:/usr/bin:/bin"
