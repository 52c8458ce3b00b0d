"""Writes inputs, runs onset, and reads a lake in a form that two lakes can be compared in."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import duckdb

from onset_summary.build import build
from onset_summary.engine import Engine

ONSET = os.path.abspath(os.environ["ONSET"])
JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
# On inputs this small, compiling code takes Spark longer than running it.
QUICK_SPARK = [
    f"--conf={setting}"
    for setting in [
        f"spark.driver.extraJavaOptions={JVM}",
        f"spark.executor.extraJavaOptions={JVM}",
        "spark.sql.codegen.wholeStage=false",
        "spark.sql.codegen.factoryMode=NO_CODEGEN",
        "spark.sql.adaptive.enabled=false",
        "spark.sql.shuffle.partitions=2",
        "spark.ui.enabled=false",
        "spark.log.level=ERROR",
    ]
]
PLAIN = {"job": "'e2e'", "run_id": "'1'", "started_at": "TIMESTAMP '2024-01-01'", "test": "'login'", "status": "'pass'"}


def onset(lake: str, *arguments: str) -> str:
    done = subprocess.run([ONSET, "--lake", lake, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def incidents(lake: str) -> Any:
    return json.loads(onset(lake, "detect", "--format", "json"))


def summarise(engine: Engine, results: str, summary: str = "summary") -> None:
    """With absolute paths, because the JVM stays in the folder where it started."""
    build(engine, os.path.abspath(results), os.path.abspath(summary))


def write(file: str, query: str) -> None:
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    duckdb.connect().sql(query).write_parquet(file)


def row(**cells: str | None) -> str:
    """A query for one plain result, with these cells changed, added or, for `None`, left out."""
    return "SELECT " + ", ".join(f'{value} AS "{name}"' for name, value in (PLAIN | cells).items() if value)


def union(rows: list[str]) -> str:
    return " UNION ALL BY NAME ".join(rows)


def content(lake: str) -> dict[str, list[tuple[Any, ...]]]:
    """What analysis reads, without the ids of the test sets and the messages, which onset cuts as it reads."""

    def table(name: str) -> str:
        return f"read_parquet('{lake}/{name}/**/*.parquet', hive_partitioning = false)"

    queries = {
        "runs": f"""
            SELECT job, run_id, epoch_us(started_at) // 1000, release, payload, url, pr, state,
                   list_sort(map_entries(variants::JSON::MAP(TEXT, TEXT))), tests,
                   passes, failures, flakes, skips, has_durations
            FROM {table("runs")} LEFT JOIN (
                SELECT test_set, list(test ORDER BY test) AS tests FROM {table("test_sets")} GROUP BY test_set
            ) USING (test_set)""",
        "sets": f"SELECT count(DISTINCT test_set) FROM {table('runs')}",
        "failures": f"SELECT job, run_id, test, status FROM {table('failures')}",
    }
    timed = "SELECT job, run_id, test, duration_s::FLOAT FROM"
    if Path(lake, "results").exists():
        queries["durations"] = f"{timed} {table('results')} WHERE status = 'pass' AND duration_s IS NOT NULL"
    elif Path(lake, "durations").exists():
        queries["durations"] = f"{timed} {table('durations')}"
    if Path(lake, "metrics").exists():
        queries["metrics"] = f"SELECT job, run_id, test, metric, value FROM {table('metrics')}"
    connection = duckdb.connect()
    return {"durations": []} | {
        name: connection.sql(f"{query} ORDER BY ALL").fetchall() for name, query in queries.items()
    }
