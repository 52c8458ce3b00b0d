"""The steps from results to a summary, the same on both engines."""

from __future__ import annotations

import json
from contextlib import suppress
from importlib import resources

from . import columns, mask, replacements, source
from .engine import Engine, Refused

WORK = "work"
CATALOG = ["payloads", "changes"]
TABLES = ["test_sets", "skip_sets", "failures", "durations", "runs"]
METRICS = "metrics"
MAX_PROBLEMS = 10


def sql(name: str) -> str:
    return resources.files(__package__).joinpath("sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


def build(engine: Engine, results: str, summary: str, payloads: str | None = None) -> tuple[int, int]:
    """Writes the summary whole or not at all, and returns its numbers of runs and results."""
    results, summary = engine.resolve(results), engine.resolve(summary)
    lake = source.lake_at(engine, results)
    if f"{summary}/".startswith(f"{lake or results}/"):
        raise Refused(f"{summary} lies inside the input; name a folder outside it")
    if engine.files(summary):
        raise Refused(f"{summary} is not empty; name a new or empty folder")
    if payloads is not None:
        payloads = engine.resolve(payloads)
        if not source.is_lake(engine, payloads):
            raise Refused(f"--payloads {payloads} is not a lake")
    present = source.open_results(engine, f"{lake}/results" if lake else results, in_lake=lake is not None)
    try:
        survey(engine, present, f"{summary}/{WORK}")
        write_tables(engine, summary, lake)
        write_metrics(engine, present, summary)
        if lake:
            copy_tables(engine, lake, [METRICS], summary)
        if catalog := payloads or lake:
            copy_tables(engine, catalog, CATALOG, summary)
        [(runs, total)] = engine.rows("SELECT count(*), sum(passes + failures + flakes + skips) FROM runs")
        engine.remove(f"{summary}/{WORK}")
        # Last, because onset takes a folder for a lake only if it has this file.
        engine.write_text(f"{summary}/{source.FORMAT_FILE}", json.dumps(source.FORMAT) + "\n")
    except BaseException:
        with suppress(*engine.errors):
            for name in (source.FORMAT_FILE, WORK, *TABLES, METRICS, *CATALOG):
                engine.remove(f"{summary}/{name}")
        raise
    return runs, total


def survey(engine: Engine, present: list[str], work: str) -> None:
    """Finds the tests and the runs, and refuses what is wrong with them."""
    engine.view("blanks", sql("blanks"))
    if replacements.find(engine, "masked_names", "SELECT DISTINCT given_test FROM given", work, "name"):
        engine.view("results", sql("masked_results"))
    for name in ("spellings", "tallies"):
        engine.write(name, sql(name), f"{work}/{name}")
    list_cells(engine, present, work)
    is_flat = "state" not in present
    engine.view("stated", sql("flat_stated") if is_flat else "SELECT * FROM cells")
    for name in ["problems", "flat_problems"] if is_flat else ["problems"]:
        if problems := engine.rows(f"SELECT DISTINCT * FROM ({sql(name)}) AS found ORDER BY 1 LIMIT {MAX_PROBLEMS}"):
            raise Refused("\n".join(problem for (problem,) in problems))


def list_cells(engine: Engine, present: list[str], work: str) -> None:
    """Makes the view `cells`: a row for each run, column that describes it, and value. The columns differ by table."""
    of_result = [*columns.REQUIRED, *columns.OF_RESULT, *columns.OF_LAKE_RESULT, "signature"]
    of_result += [name for name in present if name.startswith(columns.METRIC)]
    details = {name: source.quoted(engine, name) for name in present if name not in of_result}
    if not details:
        engine.view("cells", "SELECT job, run_id, '' AS name, '' AS cell FROM tallies WHERE FALSE")
        return
    names = ", ".join(details.values())
    runs = f"SELECT DISTINCT job, run_id, {names} FROM given"
    if "url" in details and replacements.find(engine, "masked_links", "SELECT DISTINCT url FROM given", work):
        masked = ", ".join((details | {"url": "coalesce(masked, url) AS url"}).values())
        runs = f"SELECT job, run_id, {masked} FROM ({runs}) AS r LEFT JOIN masked_links ON digest = sha1(url)"
    engine.write("details", runs, f"{work}/details")
    engine.view("cells", f"SELECT job, run_id, name, cell FROM details UNPIVOT (cell FOR name IN ({names}))")


def write_tables(engine: Engine, summary: str, lake: str | None) -> None:
    for name in ("shape_tests", "tests", "shapes"):
        engine.write(name, sql(name), f"{summary}/{WORK}/{name}")
    engine.view("outcomes", sql("outcomes"))
    suspect = f"status IN ('fail', 'flake') AND regexp_extract(lower(message), '{mask.CLUE}', 0) <> ''"
    messages = f"SELECT DISTINCT message FROM outcomes WHERE {suspect}"
    replacements.find(engine, "masked_messages", messages, f"{summary}/{WORK}")
    engine.write("folded", sql("folded"), f"{summary}/{WORK}/folded")
    for name in TABLES:
        engine.write(name, sql(name), f"{summary}/{name}")
    if lake and (files := source.visible_files(engine, f"{lake}/runs")):
        source.open_runs(engine, files)
        engine.write("runs", sql("empty_runs"), f"{summary}/runs")
    if not engine.rows("SELECT 1 FROM runs WHERE has_durations LIMIT 1"):
        engine.remove(f"{summary}/durations")


def write_metrics(engine: Engine, present: list[str], summary: str) -> None:
    """Makes the view `readings`, with a row for each result and metric that has a value, and the table from it."""
    names = ", ".join(source.quoted(engine, name) for name in present if name.startswith(columns.METRIC))
    if not names:
        return
    engine.view("readings", f"SELECT job, run_id, test, name, cell FROM results UNPIVOT (cell FOR name IN ({names}))")
    if engine.rows("SELECT 1 FROM readings LIMIT 1"):
        engine.write(METRICS, sql(METRICS), f"{summary}/{METRICS}")


def copy_tables(engine: Engine, lake: str, tables: list[str], summary: str) -> None:
    for file in (file for table in tables for file in source.visible_files(engine, f"{lake}/{table}")):
        engine.copy(file, summary + file[len(lake) :])
