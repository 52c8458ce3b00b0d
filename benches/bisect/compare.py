#!/usr/bin/env python3
"""Bisects synthetic breaks in a real git repository, with onset and with `git bisect`.

usage: compare.py ONSET_BINARY [SEEDS [CASE...]]

CI ran 60 commits, skipped 64 and ran 30 more. `git bisect` is told the two ends of the gap, and onset reads the history.
A seed in which onset finds no single incident is counted, and replaced by the next.
"""

import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

BEFORE, UNTESTED, AFTER = 60, 64, 30
START = datetime(2024, 1, 1, tzinfo=UTC)
ENV = {"PATH": os.environ["PATH"]}
# Each try takes the next draw, and fails if that is below its commit's rate.
TRY = """#!/bin/sh
read -r used < "$0.used"; echo $((used + 1)) > "$0.used"; read -r commit < number
if [ "$commit" -ge {first} ]; then rate={bad}; else rate={good}; fi
[ "$(sed -n "$((used + 1))p" "$0.draws")" -ge $rate ]
"""


@dataclass
class Case:
    flake: float
    strikes: Callable[[random.Random], float]
    in_code: bool = True


CASES = {
    "hard": Case(0, lambda _: 1),
    "intermittent": Case(0.01, lambda _: 0.3),
    "mixed": Case(0.02, lambda rng: rng.uniform(0.2, 1)),
    "outside": Case(0, lambda _: 1, in_code=False),
    "outside-intermittent": Case(0.01, lambda _: 0.3, in_code=False),
}


@dataclass
class Result:
    is_right: bool
    tries: int
    stated: float | None = None


def call(folder: Path, *command: str, given: str | None = None) -> str:
    return subprocess.run(command, cwd=folder, env=ENV, input=given, capture_output=True, text=True, check=True).stdout


def when(commit: int) -> datetime:
    return START + timedelta(hours=3 * commit)


def make_repository(folder: Path) -> list[str]:
    commits = (
        f"commit refs/heads/main\ncommitter dev <dev@example.com> {when(n).timestamp():.0f} +0000\n"
        f"data <<END\nChange {n}\nEND\nM 644 inline number\ndata <<END\n{n}\nEND\n"
        for n in range(BEFORE + UNTESTED + AFTER)
    )
    call(folder, "git", "init", "--initial-branch=main")
    call(folder, "git", "fast-import", given="".join(commits))
    call(folder, "git", "reset", "--hard")
    return call(folder, "git", "rev-list", "--reverse", "main").split()


def trial(binary: str, repository: Path, hashes: list[str], case: Case, seed: int) -> dict[str, Result] | None:
    rng = random.Random(seed)
    first, bad = BEFORE + rng.randrange(UNTESTED + 1), 1 - (1 - case.flake) * (1 - case.strikes(rng))
    culprit = hashes[first] if case.in_code else None
    rows = ["job,run_id,started_at,payload,test,status"]
    for n in (*range(BEFORE), *range(BEFORE + UNTESTED, len(hashes))):
        fails, run = rng.random() < (bad if n >= first else case.flake), f"unit,{n},{when(n).isoformat()},{hashes[n]}"
        rows += [f"{run},totals,{'fail' if fails else 'pass'}", f"{run},login,pass"]
    with tempfile.TemporaryDirectory() as folder:
        script, table, onset = Path(folder, "try"), Path(folder, "results.csv"), (binary, "--lake", f"{folder}/lake")
        table.write_text("\n".join(rows))
        script.write_text(TRY.format(first=first * case.in_code, bad=round(bad * 1e6), good=round(case.flake * 1e6)))
        script.chmod(0o755)
        script.with_suffix(".draws").write_text("".join(f"{rng.randrange(10**6)}\n" for _ in range(1000)))
        used = script.with_suffix(".used")
        call(repository, *onset, "ingest", ".", str(table))
        incidents = json.loads(call(repository, *onset, "detect", "--format", "json"))["incidents"]
        if len(incidents) != 1:
            return None
        used.write_text("0\n")
        told = json.loads(call(repository, *onset, "bisect", incidents[0]["id"], f"--run={script}", "--format=json"))
        named = told["culprit"] or {}
        results = {"onset": Result(named.get("payload") == culprit, told["tries"], named.get("probability"))}
        for times in (1, 10):
            used.write_text("0\n")
            call(repository, "git", "bisect", "start", hashes[BEFORE + UNTESTED], hashes[BEFORE - 1])
            call(repository, "git", "bisect", "run", "sh", "-c", " && ".join([str(script)] * times))
            blamed = call(repository, "git", "rev-parse", "refs/bisect/bad").strip()
            call(repository, "git", "bisect", "reset")
            results[f"git bisect, up to {times} a step"] = Result(blamed == culprit, int(used.read_text()))
        return results


def trials(binary: str, case: Case) -> Iterator[tuple[int, dict[str, Result]]]:
    with tempfile.TemporaryDirectory() as folder:
        hashes = make_repository(Path(folder))
        for seed in itertools.count(1):
            if results := trial(binary, Path(folder), hashes, case, seed):
                yield seed, results


def main(binary: str, seeds: str = "100", *names: str) -> None:
    for name in names or CASES:
        done = list(itertools.islice(trials(os.path.abspath(binary), CASES[name]), int(seeds)))
        print(f"{name}: {len(done)} seeds, and {done[-1][0] - len(done)} with no single incident")
        for tool in done[0][1]:
            own = [results[tool] for _, results in done]
            right, tries = sum(it.is_right for it in own), statistics.median(it.tries for it in own)
            print(f"  {tool}: {right} right, a median of {tries:g} tries")
            if stated := [it.stated for it in own if it.stated]:
                true = sum(it.is_right for it in own if it.stated)
                print(
                    f"    of {len(stated)} culprits named at a mean of {statistics.mean(stated):.1%}, {true} are right"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
