"""The table: what each row measures, and its targets."""

from collections.abc import Callable
from dataclasses import dataclass

from . import crowd, idle, jobs, latency, long_line, periodic, scale, soak, when
from .test_bed import TestBed

Unit = Callable[[float], str]

NOISE_ALLOWANCE = 1.25
"""The margin over linear growth. Without it, an exactly linear cost would miss its target every other time."""
MAX_GROWTH = 1.1
"""How much a soak's last third may exceed its middle third. Steady growth from nothing would give 1.5."""


@dataclass
class Sizes:
    samples: int
    window: float
    fraction: float
    soak: float

    def share_of(self, count: int) -> int:
        return max(round(count * self.fraction), 1)


@dataclass
class Line:
    work: str
    figure: str
    peer: str = ""
    target: str = ""
    holds: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.holds]
        return f"| {self.work} | {self.figure} | {self.peer} | {self.target} | {verdict} |"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"


def kilobytes(size: float) -> str:
    return f"{size / 1e3:.1f} kB"


def of_a_core(share: float) -> str:
    return f"{share * 100:.1f} % of a core"


def ratio(work: str, unit: Unit, ours: float, peer: tuple[str, float], most: float) -> Line:
    name, theirs = peer
    figure = f"{unit(ours)} ({ours / theirs:.2f} ×)"
    return Line(work, figure, f"{name}: {unit(theirs)}", f"at most {most:g} ×", ours <= most * theirs)


def bound(work: str, unit: Unit, ours: float, limit: float) -> Line:
    return Line(work, unit(ours), "", f"under {unit(limit)}", ours < limit)


def list_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    ours, theirs = bed.measure(latency.listing, sizes.samples)
    work = "`stib monitor list`, whole process, median"
    return [ratio(work, duration, ours.median, ("`pueue status`", theirs.median), 1)]


def add_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    # A quarter of the samples, since each one waits for pueue's tick.
    ours, theirs = bed.measure(latency.add_to_start, -(-sizes.samples // 4))
    work = "`monitor add` to the command's start, median"
    return [ratio(work, duration, ours.median, ("`pueue add`", theirs.median), 0.2)]


def idle_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    ours, theirs, needless = bed.measure(idle.idle, sizes.window)
    return [
        ratio("Idle daemon: resident memory", megabytes, ours.resident, ("`pueued`", theirs.resident), 1.5),
        Line(
            f"Idle daemon: wake-ups in {sizes.window:g} s",
            f"{ours.wake_ups - needless} for the watchdog, {needless} others",
            f"`pueued`: {theirs.wake_ups}",
            "none but the watchdog's",
            needless == 0,
        ),
    ]


def beside_timers(
    bed: TestBed, count: int, window: float, most: float
) -> tuple[str, periodic.Load, periodic.Load, Line]:
    ours, theirs = bed.measure(periodic.monitors, count, window), bed.measure(periodic.timers, count, window)
    work = f"{count:,} monitors at {periodic.INTERVAL} s"
    return work, ours, theirs, ratio(f"{work}: container's CPU", of_a_core, ours.cores, ("timers", theirs.cores), most)


def hundred_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    work, ours, theirs, cpu = beside_timers(bed, sizes.share_of(100), sizes.window, 0.6)
    lines = ours.journal_lines
    return [
        cpu,
        ratio(f"{work}: lateness, p99", duration, ours.lateness.p99, ("timers", theirs.lateness.p99), 1),
        Line(f"{work}: journal lines", str(lines), f"timers: {theirs.journal_lines:,}", "none", lines == 0),
    ]


def thousand_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    count = sizes.share_of(1000)
    work, ours, theirs, cpu = beside_timers(bed, count, sizes.window, 0.4)
    tenth = bed.measure(periodic.monitors, sizes.share_of(100), sizes.window)
    due = count * sizes.window / periodic.INTERVAL

    def pace(load: periodic.Load) -> str:
        return f"{load.runs:,} of {due:,.0f} runs, {duration(load.lateness.p99)} late at p99"

    keeps_up = ours.runs >= 0.95 * due and ours.lateness.p99 < 1
    memory = f"{megabytes(ours.workers_memory)}, {ours.workers_memory / count / 1000:.0f} kB each"
    return [
        cpu,
        ratio(f"{work}: growth of the CPU", of_a_core, ours.cores, ("a tenth", tenth.cores), 10 * NOISE_ALLOWANCE),
        Line(
            f"{work}: keeping up", pace(ours), f"timers: {pace(theirs)}", "95 % of the runs, under 1 s late", keeps_up
        ),
        Line(f"{work}: runners' memory (PSS)", memory),
    ]


def wake_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    ours, theirs = bed.measure(latency.stop_to_wake, sizes.samples)
    work, peer = "Target stops to the watcher's agent starting", "`systemd-run --scope true`"
    return [
        ratio(f"{work}, median", duration, ours.median, (peer, theirs.median), 2),
        ratio(f"{work}, p99", duration, ours.p99, (peer, theirs.p99), 2),
    ]


def job_end_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    ours, theirs = bed.measure(jobs.end_to_wake, sizes.samples)
    work = "A job's end to its agent starting, median"
    return [ratio(work, duration, ours.median, ("pueue's dependent task", theirs.median), 0.2)]


def job_output_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    size = sizes.share_of(200_000_000)
    cost = bed.measure(jobs.output_cost, size, -(-sizes.samples // 20))
    work = f"A job that writes {megabytes(size)}"
    return [
        ratio(f"{work}, median", duration, cost.as_job, ("redirected", cost.redirected), 1.25),
        bound(f"{work}: worker's private memory", megabytes, cost.worker_memory, 2e6),
    ]


def line_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    peaks = bed.measure(long_line.host_peaks, sizes.share_of(50_000_000))
    return [bound(f"A host's peak memory, for {line}", megabytes, peak, 64e6) for line, peak in peaks.items()]


def files_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    tenth = sizes.share_of(1000)
    part, whole = (bed.measure(when.file_waits, count, sizes.window) for count in (tenth, 10 * tenth))
    lines = []
    for count, waits in ((tenth, part), (10 * tenth, whole)):
        work = f"{count:,} idle `when file` waits"
        lines += [
            bound(f"{work}: private memory each", kilobytes, waits.memory_each, 4000),
            Line(f"{work}: wake-ups in {sizes.window:g} s", str(waits.wake_ups), "", "none", waits.wake_ups == 0),
        ]
    return lines + [
        ratio(f"{10 * tenth:,} of them: time to {what}", duration, ours, ("a tenth", theirs), 10 * NOISE_ALLOWANCE)
        for what, ours, theirs in (("arm", whole.arming, part.arming), ("recover", whole.recovery, part.recovery))
    ]


def log_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    size, samples = sizes.share_of(1_000_000_000), -(-sizes.samples // 40)
    part, whole = (bed.measure(when.burst, length, samples) for length in (size // 10, size))
    work = f"`when log --match` on a burst of {megabytes(size)}"
    return [
        ratio(f"{work}, median", duration, whole.search, ("`grep -E`", whole.grep), 2),
        ratio(f"{work}: watcher's private memory", megabytes, whole.peak_memory, ("a tenth", part.peak_memory), 1.5),
    ]


def scale_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    tenth = max(sizes.share_of(1000), scale.WATCHES_PER_CARD + 1)
    count = 10 * tenth
    part, whole = (bed.measure(scale.filled, cards, sizes.samples) for cards in (tenth, count))
    work = f"{count:,} cards and monitors, {count * scale.WATCHES_PER_CARD:,} watches"
    growths: list[tuple[str, Unit, float, float]] = [
        ("time to arm", duration, whole.filling, part.filling),
        ("time to start", duration, whole.first_answer, part.first_answer),
        ("time for all first runs", duration, whole.first_runs, part.first_runs),
        ("daemon's peak memory", megabytes, whole.peak_resident, part.peak_resident),
    ]
    return [
        ratio(f"{work}: `monitor list` of no waits", duration, whole.bare_list, ("empty", whole.empty_list), 1.2),
        ratio(f"{work}: `monitor list` of 11 waits", duration, whole.full_list, ("empty", whole.empty_list), 1.2),
        bound(f"{work}: daemon's peak memory", megabytes, whole.peak_resident, 64e6),
        bound(f"{work}: start to first answer", duration, whole.first_answer, 1),
        bound(f"{work}: slowest answer while first runs queue", duration, whole.slowest_answer, 1),
        *(
            ratio(f"All of that against a tenth: {what}", unit, ours, ("a tenth", theirs), 10 * NOISE_ALLOWANCE)
            for what, unit, ours, theirs in growths
        ),
    ]


def crowd_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    lines = []
    for load in crowd.LOADS:
        ours, theirs = bed.measure(crowd.beside, load, sizes.samples)
        for caller, whose in zip(crowd.CALLERS, ("The same user's", "Another user's"), strict=True):
            work = f"{whose} call while {load}, median"
            line = ratio(work, duration, ours[caller].median, ("beside strangers", theirs[caller].median), 3)
            line.figure += f"; p99 {duration(ours[caller].p99)}"
            line.peer += f"; p99 {duration(theirs[caller].p99)}"
            lines.append(line)
    return lines


def soak_row(bed: TestBed, sizes: Sizes) -> list[Line]:
    soaked = bed.measure(soak.soak, sizes.soak)
    work = f"Last third of a soak of {sizes.soak:,g} s"
    levels: list[tuple[str, Unit, soak.Level]] = [
        ("daemon's memory", megabytes, soaked.daemon_memory),
        ("workers' memory (PSS)", megabytes, soaked.workers_memory),
        ("daemon's descriptors", str, soaked.descriptors),
        ("disk", megabytes, soaked.disk),
    ]
    return [
        *(
            ratio(f"{work}: {what}", unit, it.last, ("middle third", it.middle), MAX_GROWTH)
            for what, unit, it in levels
        ),
        Line(f"{work}: follow-ups", f"{soaked.follow_ups:,}", "", "they still flow", soaked.follow_ups > 0),
    ]


ROWS: dict[str, Callable[[TestBed, Sizes], list[Line]]] = {
    "list": list_row,
    "add": add_row,
    "idle": idle_row,
    "hundred": hundred_row,
    "thousand": thousand_row,
    "wake": wake_row,
    "job-end": job_end_row,
    "job-output": job_output_row,
    "line": line_row,
    "files": files_row,
    "log": log_row,
    "scale": scale_row,
    "crowd": crowd_row,
    "soak": soak_row,
}
