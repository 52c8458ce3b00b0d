"""onset beside a peer on the same rows: time, peak memory and lake size."""

import shutil
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from measure import Command, Cost, ask, duckdb, heading, quoted, row, run, size, typical

VERDICTS = (0, 1, 3)
# Without a limit, a partitioned copy of the large table takes most of the machine's memory.
COPY_MEMORY = "10GB"
AGAINST = {"ingest": "DuckDB's copy", "detect": "peer", "test": "peer"}
AGAINST |= dict.fromkeys(["gate", "gate, first", "report"], "detect")


def flatten(onset: Path, recorded: Path, work: Path) -> Path:
    """Anything that onset can ingest, as a flat table. Runs of the last six hours get a payload for `gate`."""
    lake, table = work / "recorded", work / "recorded.parquet"
    run([onset, "--lake", lake, "ingest", recorded])
    ask(f"""
        CREATE VIEW results AS FROM read_parquet({quoted(lake / "results/*/*.parquet")});
        COPY (
            SELECT job, run_id, started_at, test, status, message,
                   coalesce(payload, if(started_at > (SELECT max(started_at) FROM results) - INTERVAL 6 HOUR,
                                        'newest', NULL)) AS payload
            FROM results WHERE state = 'finished' AND status <> 'skip'
        ) TO {quoted(table)} (COMPRESSION zstd)""")
    return table


def ratios(ours: list[Cost], theirs: list[Cost]) -> str:
    """The median and the range of the rounds' ratios."""
    each = [own.seconds / other.seconds for own, other in zip(ours, theirs, strict=True)]
    return f"{median(each):.2f} ({min(each):.2f} to {max(each):.2f})"


def compare(title: str, onset: Path, peer: Path, table: Path, work: Path, rounds: int) -> None:
    """Every round starts from no lake, so each `detect` is the first after an ingest."""
    lake, copy = work / "lake", work / "copy"
    results, payload, test = ask(f"""
        CREATE VIEW results AS FROM read_parquet({quoted(table)});
        SELECT count(*), arg_max(payload, started_at),
               coalesce(mode(test) FILTER (status = 'fail' AND test LIKE '%[sig-%'), min(test))
        FROM results""")
    ours: Command = [onset, "--lake", lake]
    report: Command = [*ours, "report", "--out", work / "report"]
    partition = f"""SET memory_limit = '{COPY_MEMORY}';
                    COPY (SELECT *, started_at::DATE AS day FROM read_parquet({quoted(table)}))
                    TO {quoted(copy)} (FORMAT parquet, PARTITION_BY day)"""
    costs: dict[str, list[Cost]] = defaultdict(list)
    # The copy takes minutes, so one run of it stands for every round.
    costs["DuckDB's copy"] = [run(duckdb(partition))] * rounds
    shutil.rmtree(copy)
    for _ in range(rounds):
        shutil.rmtree(lake, ignore_errors=True)
        costs["ingest"].append(run([*ours, "ingest", table]))
        costs["peer"].append(run([sys.executable, peer, table]))
        costs["detect"].append(run([*ours, "detect"]))
        costs["test"].append(run([*ours, "test", test]))
        costs["gate"].append(run([*ours, "gate", payload], VERDICTS))
        costs["report"].append(run(report))
        shutil.rmtree(lake / "state")
        costs["gate, first"].append(run([*ours, "gate", payload], VERDICTS))
    others: dict[str, Command] = {
        "rates": [],
        "search": ["timed out"],
        "payloads": [],
        "status": [],
    }
    for name, arguments in others.items():
        costs[name].append(run([*ours, name, *arguments]))

    heading(
        f"{title}: {int(results):,} results, {size(lake) / int(results):.2f} bytes of lake for each",
        *("Command", "Seconds", "CPU-seconds", "Peak MB", "Against", "Ratio of times"),
    )
    for name, seen in costs.items():
        cost, against = typical(seen), AGAINST.get(name)
        ratio = ratios(seen, costs[against]) if against else ""
        row(name, cost.seconds, cost.cpu_seconds, round(cost.megabytes), against or "", ratio)
