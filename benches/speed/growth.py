"""How onset's costs grow with the lake."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean

from measure import Cost, ask, duckdb, generate, heading, quoted, row, run, typical

SMALL = {"jobs": 40, "tests": 2000, "days": 30, "platforms": 4}
FEW_DAYS, MANY_DAYS, NIGHTS, RUNS = 3, 300, 10, 100


def flags(shape: dict[str, int]) -> list[str]:
    return [f"--{name}={value}" for name, value in shape.items()]


def split(table: Path, by: str, where: str, out: Path) -> list[Path]:
    """A file for each value of the expression `by`, in its order."""
    shutil.rmtree(out, ignore_errors=True)
    ask(f"""COPY (SELECT *, {by} AS part FROM read_parquet({quoted(table)}) WHERE {where} ORDER BY part)
            TO {quoted(out)} (FORMAT parquet, PARTITION_BY part)""")
    return sorted(out.iterdir())


def ingest_each(onset: Path, lake: Path, files: Sequence[Path]) -> list[float]:
    return [run([onset, "--lake", lake, "ingest", file]).seconds for file in files]


def tenfold(onset: Path, work: Path, rounds: int) -> None:
    def costs(shape: dict[str, int]) -> tuple[Cost, Cost]:
        table, lake = generate(work / "table.parquet", *flags(shape)), work / "lake"
        ingests, detects = [], []
        for _ in range(rounds):
            shutil.rmtree(lake, ignore_errors=True)
            ingests.append(run([onset, "--lake", lake, "ingest", table]))
            detects.append(run([onset, "--lake", lake, "detect"]))
        return typical(ingests), typical(detects)

    base = costs(SMALL)
    heading(f"Ten times one of {SMALL}, as a ratio of times", "Ten times the", "ingest", "detect")
    for name, value in SMALL.items():
        larger = costs(SMALL | {name: 10 * value})
        row(name, *(cost.seconds / small.seconds for cost, small in zip(larger, base, strict=True)))


def additions(onset: Path, work: Path) -> None:
    """Adds the same nights, and then the same runs, to the last few and the last many days before them."""
    table = generate(work / "table.parquet", *flags(SMALL | {"jobs": 100, "days": MANY_DAYS + NIGHTS + 1}))
    day = "(epoch(started_at) - epoch(TIMESTAMPTZ '2024-01-01'))::BIGINT // 86400"
    nights = split(table, day, f"{day} BETWEEN {MANY_DAYS} AND {MANY_DAYS + NIGHTS - 1}", work / "nights")
    runs = split(table, "run_id", f"{day} = {MANY_DAYS + NIGHTS}", work / "runs")[:RUNS]
    means = []
    for days in (FEW_DAYS, MANY_DAYS):
        lake = work / f"lake-{days}"
        ingest_each(
            onset, lake, split(table, "0", f"{day} BETWEEN {MANY_DAYS - days} AND {MANY_DAYS - 1}", work / "past")
        )
        means.append([mean(ingest_each(onset, lake, files)) for files in (nights, runs)])
    heading("Mean seconds to add to a lake", "Adding", f"On {FEW_DAYS} days", f"On {MANY_DAYS} days", "Ratio")
    for name, few, many in zip(("a night", "a run"), *means, strict=True):
        row(name, f"{few:.3f}", f"{many:.3f}", many / few)


def trickle(onset: Path, work: Path, rounds: int) -> None:
    """About ten thousand runs, each ingested alone, against the same in bulk."""
    table = generate(work / "table.parquet", *flags(SMALL | {"jobs": 55, "days": 90}))
    single, bulk = work / "single", work / "bulk"
    seconds = ingest_each(onset, single, split(table, "run_id", "true", work / "runs"))
    ingest_each(onset, bulk, [table])
    reads: dict[str, Callable[[Path], Sequence[object]]] = {
        "detect": lambda lake: [onset, "--lake", lake, "detect"],
        "test": lambda lake: [onset, "--lake", lake, "test", "Overall"],
        "a DuckDB scan": lambda lake: duckdb(f"SELECT mode(test) FROM {quoted(lake / 'results/*/*.parquet')}"),
    }
    heading(f"Reading after {len(seconds):,} single-run ingests", "Seconds", "In bulk", "Run by run", "Ratio")
    for name, command in reads.items():
        pairs = [(run(command(bulk)), run(command(single))) for _ in range(3 * rounds)]
        whole, pieces = (typical(costs).seconds for costs in zip(*pairs, strict=True))
        row(name, f"{whole:.3f}", f"{pieces:.3f}", pieces / whole)
    print(f"\nThe last thousand ingests took {mean(seconds[-1000:]) / mean(seconds[:1000]):.2f} times the first.")
