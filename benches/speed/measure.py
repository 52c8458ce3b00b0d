"""Times whole processes. It imports nothing large, since a child's peak memory starts from its parent's."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[object]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(command: Command, exits: Sequence[int] = (0,)) -> Cost:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if child.returncode not in exits:
            errors.seek(0)
            sys.exit(f"{child.args!r} ended with {child.returncode}:\n{errors.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def typical(costs: Iterable[Cost]) -> Cost:
    """The median times, and the highest peak."""
    seconds, cpu_seconds, megabytes = zip(*costs, strict=True)
    return Cost(median(seconds), median(cpu_seconds), max(megabytes))


def duckdb(script: str) -> list[str]:
    """A command that runs this SQL and prints the first row of its answer, a value to a line."""
    program = "import duckdb, sys; print(*duckdb.execute(sys.argv[1]).fetchone() or [], sep='\\n')"
    return [sys.executable, "-c", program, f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; {script}"]


def ask(script: str) -> list[str]:
    return subprocess.run(duckdb(script), check=True, capture_output=True, text=True).stdout.splitlines()


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def generate(path: Path, *flags: object) -> Path:
    run([sys.executable, Path(__file__).with_name("synthetic.py"), path, *flags])
    return path


def size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
