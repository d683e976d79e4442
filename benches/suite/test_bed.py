"""Runs a function of this package in a new container, and brings its result back."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

SOURCE_DIR = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("STIB_TEST_TOOLS", "/var/tmp/stib-tools"))
PUEUE = "pueue=4.0.3"

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass
class TestBed:
    mounted: Path
    """The folder that the container sees at /mnt/host."""

    def testbed(self, *words: str, stdin: bytes = b"") -> bytes:
        variables = {
            "NAME": f"bench-{os.getpid()}",
            "SUITE": "bookworm",
            "BIND": str(self.mounted),
            # The tests share this root, and it is built only once.
            "EXTRA_PKGS": "python3,python3-jeepney,rpm",
        }
        script = SOURCE_DIR / "tests/support/testbed.sh"
        return subprocess.check_output([script, *words], input=stdin, env=os.environ | variables)

    def measure(
        self, function: Callable[Arguments, Result], *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> Result:
        print(f"measuring {function.__name__}{arguments}", file=sys.stderr)
        job = pickle.dumps((function, arguments, named))
        try:
            self.testbed("up")
            answer = self.testbed("exec", "env", "PYTHONPATH=/mnt/host", "python3", "-m", "suite.container", stdin=job)
        finally:
            self.testbed("down")
        result: Result = pickle.loads(answer)
        return result


@contextmanager
def staged(programs: Path) -> Iterator[TestBed]:
    peer = TOOLS / "pueue"
    if not (peer / "bin/pueued").exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", peer, "-c", "conda-forge", PUEUE], check=True)
    with tempfile.TemporaryDirectory(dir=TOOLS) as folder:
        mounted = Path(folder)
        shutil.copytree(SOURCE_DIR / "benches/suite", mounted / "suite")
        shutil.copytree(SOURCE_DIR / "systemd", mounted / "systemd")
        (mounted / "programs").mkdir()
        ours = [programs / name for name in ("stib", "stibd", "stib-worker", "stib-worker-full", "stib-spawn")]
        for program in [*ours, peer / "bin/pueue", peer / "bin/pueued"]:
            shutil.copy(program, mounted / "programs")
        subprocess.run(["chmod", "-R", "a+rX", mounted], check=True)
        yield TestBed(mounted)
