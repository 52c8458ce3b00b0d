"""Writes a synthetic CI history of any size as a flat results table.

Its noise is shaped like recorded OpenShift history: most tests never fail and a few often do, some jobs are worse
than others, installs fail, whole runs collapse, tests come and go, and regressions start and end.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

START = datetime(2024, 1, 1, tzinfo=UTC)
DAY_MS = 86_400_000
PAYLOADS_A_DAY = 4
STATUSES = ["pass", "fail", "flake"]
# The share of the tests that each suite runs, and the share of the jobs that run each suite.
SUITES = {"parallel": (0.36, 0.55), "serial": (0.08, 0.15), "upgrade": (0.12, 0.3)}
NOUNS = ["pods", "volumes", "routes", "builds", "secrets", "quota", "nodes"]
WORDS = [*NOUNS, "should", "create", "delete", "mount", "resize", "serve", "reject", "within"]
CAUSES = ["timed out waiting", "connection refused", "unexpected status", "was not ready", "exceeded its quota"]
INSTALL_FAILS, COLLAPSES, LOSES_TESTS = 0.15, 0.01, 0.08
LEAST = {"jobs": 1, "tests": 1, "days": 1, "platforms": 1, "seed": 0}


@dataclass(frozen=True)
class Shape:
    """The defaults give about 100 million results."""

    jobs: int = 480
    tests: int = 6000
    days: int = 90
    platforms: int = 8
    seed: int = 1
    durations: bool = False


@dataclass(frozen=True)
class Regression:
    tests: Ints
    jobs: Flags
    days: tuple[float, float]
    severity: float

    def within(self, days: Floats) -> Flags:
        return (days >= self.days[0]) & (days < self.days[1])


class History:
    """Test 0 is `Overall`, which fails with any other."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.rng = rng = np.random.default_rng(shape.seed)
        count = shape.tests
        self.names = ["Overall"] + [
            f"e2e.[sig-{rng.choice(NOUNS)}] {' '.join(rng.choice(WORDS, 16))} case {test} [Suite:conformance]"
            for test in range(1, count)
        ]
        self.messages = [f"{cause} for {word}" for cause in CAUSES for word in WORDS]
        self.fails = np.minimum(rng.lognormal(np.log(1e-4), 2.6, count), 0.5)
        self.flakes = np.where(rng.random(count) < 0.08, np.minimum(rng.lognormal(np.log(0.02), 2.2, count), 0.9), 0)
        self.seconds = rng.lognormal(2, 1.3, count)
        self.born = np.where(rng.random(count) < 0.1, rng.integers(0, shape.days, count) // 7 * 7, 0)
        self.suites = {name: rng.random(count) < share for name, (share, _) in SUITES.items()}
        self.skipped = rng.random((shape.platforms, count)) < 0.05
        self.variants = {
            "platform": rng.integers(0, shape.platforms, shape.jobs).astype(str),
            "network": rng.choice(["ovn", "sdn"], shape.jobs),
            "arch": rng.choice(["amd64", "arm64", "s390x"], shape.jobs, p=[0.8, 0.15, 0.05]),
            "topology": rng.choice(["ha", "single"], shape.jobs, p=[0.9, 0.1]),
            "installer": rng.choice(["ipi", "upi"], shape.jobs, p=[0.8, 0.2]),
            "suite": rng.choice(list(SUITES), shape.jobs, p=[share for _, share in SUITES.values()]),
        }
        self.regressions = [self.regression() for _ in range(max(shape.days * count // 9000, 3))]
        self.slowdowns = [self.regression() for _ in self.regressions[::4] if shape.durations]

    def regression(self) -> Regression:
        rng, shape = self.rng, self.shape
        example = rng.integers(shape.jobs)
        jobs = np.ones(shape.jobs, bool)
        for dimension in rng.choice(list(self.variants), rng.integers(0, 3), replace=False):
            jobs &= self.variants[dimension] == self.variants[dimension][example]
        suite = np.flatnonzero(self.suites[self.variants["suite"][example]][1:]) + 1
        start = rng.uniform(0.1, 0.98) * shape.days
        tests = rng.choice(suite, min(rng.choice([1, 1, 2, 5, 20]), len(suite)), replace=False)
        return Regression(tests, jobs, (start, start + rng.exponential(6)), rng.uniform(0.2, 1))

    def tables(self) -> Iterator[pa.Table]:
        pace = self.rng.lognormal(0, 0.9, self.shape.jobs)
        for job, runs_a_day in enumerate(2.05 * pace / pace.mean()):
            days = np.sort(self.rng.uniform(0, self.shape.days, max(round(runs_a_day * self.shape.days), 1)))
            yield self.table(job, days)

    def outcomes(self, job: int, days: Floats) -> tuple[Ints, Flags, Ints]:
        """The job's tests, and for each run and test whether it ran and its place in STATUSES."""
        rng = self.rng
        usual = self.suites[self.variants["suite"][job]] & ~self.skipped[int(self.variants["platform"][job])]
        tests = np.union1d(np.flatnonzero(usual), [0])
        size = (len(days), len(tests))
        temper = rng.lognormal(-0.3, 0.6) * rng.lognormal(-0.3, 0.8, len(tests))
        chance = np.tile(self.fails[tests] * temper, (len(days), 1))
        chance[rng.random(len(days)) < COLLAPSES] += rng.uniform(0.02, 0.2)
        for regression in (it for it in self.regressions if it.jobs[job]):
            struck = regression.within(days) & (rng.random(len(days)) < regression.severity)
            chance[np.ix_(struck, np.isin(tests, regression.tests))] += 0.9
        status = np.where(rng.random(size) < chance, 1, 2 * (rng.random(size) < self.flakes[tests] * temper))
        ran = self.born[tests] <= days[:, None]
        ran &= (rng.random((len(days), 1)) > LOSES_TESTS) | (rng.random(size) > 0.003)
        broken = rng.random(len(days)) < INSTALL_FAILS
        ran[broken], ran[:, 0] = False, True
        status[:, 0] = broken | (ran & (status == 1))[:, 1:].any(axis=1)
        return tests, ran, status

    def table(self, job: int, days: Floats) -> pa.Table:
        tests, ran, statuses = self.outcomes(job, days)
        run, place = np.nonzero(ran)
        test, status, same = tests[place], statuses[ran], np.zeros(len(run), np.int32)
        message = (test + (self.rng.random(len(run)) < 0.3) * run) % len(self.messages)
        starts = int(START.timestamp() * 1000) + (days * DAY_MS).astype(np.int64)
        name = "-".join(values[job] for values in self.variants.values())
        columns = {
            "job": coded(same, [f"periodic-ci-example-release-master-nightly-e2e-cloud{name}-{job}"]),
            "run_id": coded(run, [str(1_400_000_000_000_000_000 + start * 1000 + job) for start in starts]),
            "started_at": pa.array(starts[run], pa.timestamp("ms", "UTC")),
            "payload": coded((days * PAYLOADS_A_DAY).astype(np.int64)[run], payloads(self.shape)),
            "test": coded(test, self.names),
            "status": coded(status, STATUSES),
            "message": coded(pa.array(message, mask=status != 1), self.messages),
        }
        if self.shape.durations:
            seconds = self.seconds[test] * self.rng.lognormal(0, 0.2, len(run))
            for slowdown in (it for it in self.slowdowns if it.jobs[job]):
                seconds[slowdown.within(days)[run] & np.isin(test, slowdown.tests)] *= 1 + slowdown.severity
            columns["duration_s"] = np.round(seconds, 3)
        stated = {f"variant_{dimension}": coded(same, [values[job]]) for dimension, values in self.variants.items()}
        return pa.table(columns | stated)


def payloads(shape: Shape) -> list[str]:
    """Oldest first. Each name holds its time of creation."""
    times = (START.timestamp() + nth * 86_400 / PAYLOADS_A_DAY for nth in range(shape.days * PAYLOADS_A_DAY))
    return [f"1.0.0-0.nightly-{datetime.fromtimestamp(time, UTC):%Y-%m-%d-%H%M%S}" for time in times]


def coded(keys: object, values: list[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(keys).cast(pa.int32()), pa.array(values, pa.string()))


def write(path: Path, shape: Shape) -> int:
    """Returns the number of results."""
    tables = History(shape).tables()
    waiting, rows = [next(tables)], 0
    with pq.ParquetWriter(path, waiting[0].schema, compression="zstd", store_schema=False) as writer:

        def flush() -> int:
            group = pa.concat_tables(waiting).unify_dictionaries().combine_chunks()
            writer.write_table(group, row_group_size=len(group))
            waiting.clear()
            return len(group)

        for table in tables:
            if sum(map(len, waiting)) > 500_000:
                rows += flush()
            waiting.append(table)
        return rows + flush()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    for field in fields(Shape):
        if field.type is bool:
            parser.add_argument(f"--{field.name}", action="store_true")
        else:
            parser.add_argument(f"--{field.name}", type=int, default=field.default)
    arguments = vars(parser.parse_args())
    for name, least in LEAST.items():
        if arguments[name] < least:
            parser.error(f"--{name} must be at least {least}")
    try:
        print(f"{write(arguments.pop('out'), Shape(**arguments)):,} results")
    except OSError as error:
        parser.error(str(error))
