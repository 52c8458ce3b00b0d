"""A summary holds what `onset ingest` makes of the same table."""

import itertools
import json
import random
import re
from pathlib import Path

import duckdb
import pytest

from onset_summary.build import build, sql
from onset_summary.engine import Engine
from support import content, incidents, onset, row, summarise, union, write

STATUSES = ["pass", "fail", "flake", "skip"]
TOKEN = "ghp_" + "Ab3" * 12


def assert_as_ingested(engine: Engine, path: str) -> None:
    onset("lake", "ingest", path)
    summarise(engine, path)
    assert content("summary") == content("lake")


def documented_spellings() -> list[str]:
    inputs = (Path(__file__).parents[2] / "docs/inputs.md").read_text()
    table = inputs.partition("| Status | Other spellings, in upper or lower case |")[2].partition("\n\n")[0]
    spellings = re.findall("`([^`]+)`", table)
    assert len(spellings) > 30
    return spellings


def test_an_awkward_table(engine: Engine) -> None:
    """One table for all cases, which Spark takes seconds to summarise."""
    rows = [row(test=f"'{word}'", status=f"' {word.upper()}'") for word in documented_spellings()]
    for run, statuses in enumerate(itertools.combinations_with_replacement(STATUSES, 3), start=10):
        rows.append(row(run_id=f"'{run}'", test="'once'", duration_s="1.5"))
        rows += [row(run_id=f"'{run}'", status=f"'{it}'", duration_s=str(n)) for n, it in enumerate(statuses)]
    rows += [
        row(run_id="'only skips'", status="'skip'"),
        row(run_id="'untimed'", duration_s="-1"),
        row(run_id="'untimed'", test="'nan'", duration_s="'nan'::DOUBLE"),
        row(job="'other'", test="' it''s \"é\" 😀 '", status="'fail'", message="'why'"),
        row(run_id="'early'", started_at="TIMESTAMP '2023-12-31 23:59:59.9999'", url="'https://b'", release="' 4.10'"),
        row(run_id="'early'", test="'late'", url="'https://a'", release="'N/A'", payload="'p1'"),
        row(run_id="'presubmit'", pr="'12.0'", state="'aborted'"),
        row(run_id="'periodic'", pr="'0'", payload="'\\N'"),
        row(run_id="'variants'", **{"Variant Network Stack": "'a\"b\\c'", "variant_fips": "true"}),
        row(run_id="'variants'", test="'other'", **{"Variant Network Stack": "' '", "variant_os": "'none'"}),
        row(run_id="'variants'", test="'third'", variant_os="'none '"),
    ]
    # The two files have different columns, and share runs.
    write("in[1]/deeper/b.parquet", f"SELECT * REPLACE (duration_s::DOUBLE AS duration_s) FROM ({union(rows[-10:])})")
    write("in[1]/a.parquet", f"SELECT * REPLACE (duration_s::DOUBLE AS duration_s) FROM ({union(rows[:-10])})")
    Path("in[1]/_SUCCESS").write_text("not Parquet")
    assert_as_ingested(engine, "in[1]")


def test_numbers_and_partition_folders(engine: Engine) -> None:
    cells = {"job": None, "run_id": None, "Run ID": "1450121718411563008", "payload": "7::DOUBLE", "pr": "'nan'::FLOAT"}
    for folder in ("job=a%2Fb/release=4.10", "job=c/release=4.1", "job=d/release=__HIVE_DEFAULT_PARTITION__"):
        write(f"in/variant_os=linux/{folder}/part.parquet", row(**cells))
    assert_as_ingested(engine, "in/variant_os=linux")
    assert [run[3] for run in content("summary")["runs"]] == ["4.10", "4.1", None]
    assert not Path("summary/durations").exists()


@pytest.mark.parametrize("seed", range(5))
def test_random_tables_in_any_order(duck: Engine, seed: int) -> None:
    dice = random.Random(seed)
    rows = [
        f"('j{dice.randrange(2)}', {dice.randrange(40)}, DATE '2024-01-01', 't{dice.randrange(4)}',"
        f" '{dice.choice(STATUSES)}', {dice.choice(['NULL', '1.5', '2.5'])})"
        for _ in range(300)
    ]
    for name in ("first", "second"):
        dice.shuffle(rows)
        write(
            f"{name}.parquet", f"FROM (VALUES {', '.join(rows)}) t(job, run_id, started_at, test, status, duration_s)"
        )
    assert_as_ingested(duck, "first.parquet")
    build(duck, "second.parquet", "again")
    ids = "SELECT job, run_id, test_set FROM '{}/runs/*.parquet' ORDER BY ALL"
    assert duckdb.execute(ids.format("summary")).fetchall() == duckdb.execute(ids.format("again")).fetchall()


def test_a_lakes_unfinished_and_empty_runs(duck: Engine) -> None:
    for run, finished, report in (
        (1, "SUCCESS", True),
        (2, "ABORTED", True),
        (3, None, True),
        (4, None, False),
    ):
        folder = Path(f"prow/logs/e2e/{run}/artifacts")
        folder.mkdir(parents=True)
        (folder.parent / "started.json").write_text(json.dumps({"timestamp": 1704067200 + run}))
        if finished:
            (folder.parent / "finished.json").write_text(json.dumps({"timestamp": 1704070000, "result": finished}))
        if report:
            (folder / "junit.xml").write_text(
                '<testsuite name="s"><testcase name="t"><failure/></testcase></testsuite>'
            )
    onset("lake", "ingest", "prow")
    build(duck, "lake/results", "summary")
    runs = content("summary")["runs"]
    assert [run[7] for run in runs] == ["finished", "aborted", "pending", "pending"]
    assert runs[3][9] is None
    assert content("summary") == content("lake")


def test_messages_are_masked_and_cut_and_changes_carried_over(duck: Engine) -> None:
    message = f"'login with {TOKEN} failed ' || repeat('and so on ', 900) || 'password=hunter2'"
    cells = {
        "run_id": "n",
        "started_at": "TIMESTAMP '2024-01-01' + to_hours(n * 4)",
        "payload": "'p' || (n // 40)",
        "status": "if(n < 80, 'pass', 'fail')",
        "message": message,
        "signature": f"'{TOKEN}'",
        "state": "'finished'",
        "variants": "NULL::TEXT",
    }
    write("in.parquet", row(**cells) + " FROM range(100) t(n)")
    Path("changes.csv").write_text(
        "payload,created_at,repo,number\np1,2024-01-07T15:00:00Z,,\np2,2024-01-14T07:00:00Z,example/login,12\n"
    )
    onset("lake", "ingest", "in.parquet", "changes.csv")
    onset("catalog", "ingest", "changes.csv")
    build(duck, "in.parquet", "summary", payloads="catalog")
    [incident] = incidents("summary")["incidents"]
    assert "on 17 days" in onset("summary", "status")
    assert incident["suspects"][0]["number"] == 12
    assert [incident] == incidents("lake")["incidents"]
    onset("summary", "report", "--out", "report")
    shown = [file.read_text() for file in Path("report").glob("*.*")]
    for command in (["test", "login"], ["search", "login"], ["explain", "99"]):
        shown.append(onset("summary", *command, "--format", "json"))
        assert shown[-1] == onset("lake", *command, "--format", "json")
    assert all("[masked]" in text for text in shown[-3:])
    assert not any(TOKEN in text or "hunter2" in text for text in shown)


def test_the_columns_that_only_a_lake_has(engine: Engine) -> None:
    lake = {"variants": "NULL::TEXT", "state": "'finished'", "signature": "NULL::TEXT"}
    details = {"start_is_guess": "true", "exit_code": "3", "failure": "'killed'", "unread": "'a.xml'", "attempt": "2"}
    second = lake | details | {"run_id": "'2'", "length_s": "0.1::DOUBLE"}
    rows = [
        row(**lake, cases="3"),
        row(**lake, test="'other'", status="'skip'", cases="2"),
        row(**second, status="'fail'", file="'a.py'", cases="3", failed_cases="2", informing="true"),
        row(**lake, run_id="'3'", cases="1"),
        row(**lake, run_id="'4'", status="'skip'"),
    ]
    write("in.parquet", union(rows))
    summarise(engine, "in.parquet")

    def select(query: str, table: str) -> list[tuple[object, ...]]:
        return duckdb.execute(f"SELECT {query} FROM 'summary/{table}/*.parquet' ORDER BY ALL").fetchall()

    assert select("file, cases, failed_cases, informing", "failures") == [("a.py", 3, 2, True)]
    assert select(f"run_id, {', '.join(details)}, length_s", "runs")[:2] == [
        ("1", *[None] * 6),
        ("2", True, 3, "killed", "a.xml", 2, 0.1),
    ]
    sets = {member[0]: member[1:] for member in select("test_set, test, cases", "test_sets")}
    skips = {member[0]: member[1] for member in select("test_set, test", "skip_sets")}
    assert (len(sets), len(skips)) == (2, 2)
    assert [
        (sets.get(ran), skips.get(skipped)) for _, ran, skipped in select("run_id, test_set, skip_set", "runs")
    ] == [
        (("login", 3), "other"),
        (("login", None), None),
        (("login", None), None),
        (None, "login"),
    ]


def test_the_sql_has_no_backslash() -> None:
    """Spark reads one in a literal as an escape, and DuckDB does not."""
    names = [file.stem for file in (Path(__file__).parents[2] / "queries/summary").glob("*.sql")]
    assert "runs" in names
    assert not any("\\" in sql(name) for name in names)
