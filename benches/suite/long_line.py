"""The memory of a host whose agent prints one very long line."""

from .container import APP, HOME, NamedPipe, peak_resident, until, workers
from .services import Stib


def host_peaks(size: int) -> dict[str, int]:
    """The host's peak resident memory for each sort of line. The agent poses as Pi, so that each is parsed."""
    stib, printed, file = Stib(), NamedPipe("printed"), HOME / "line"
    megabytes = f"{size / 1e6:g} MB"
    lines = {
        f"a message with a string of {megabytes}": b'{"type":"other","text":"%s"}' % (b"x" * size),
        f"{megabytes} of plain text": b"x" * size,
        f"{megabytes} that are not UTF-8": b"\xff" * size,
        f"{megabytes} of small objects": b'{"list":[%s{}]}' % (b'{"a":0},' * (size // 8)),
        "the most objects that are parsed": b'{"list":[%s{}]}' % (b'{"a":0},' * 49_000),
    }
    agent = HOME / "agent"
    # The pipe holds 64 KiB, so the host has read the line once this much more has gone through.
    agent.write_text(f"#!/bin/sh\ncat {file}; printf %3000000s; {printed.write_command()}; sleep 600\n")
    agent.chmod(0o755)
    peaks = {}
    for name, line in lines.items():
        file.write_bytes(line + b"\n")
        spec = {"name": "pi", "kind": "pi", "program": str(agent)}
        card = stib.call("Run", agent=spec, place={"directory": str(APP), "owned": True}, prompt="work")["card"]["id"]
        printed.await_write()
        (host,) = workers()
        peaks[name] = peak_resident(host)
        stib.call("Stop", card=str(card))
        until(lambda: not workers())
    return peaks
