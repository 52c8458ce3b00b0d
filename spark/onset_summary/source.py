"""Opens a lake or a flat table as the view `given`, where a test's name is `given_test`, and as `results`."""

from __future__ import annotations

import json
import posixpath
from urllib.parse import unquote

from . import columns
from .engine import Engine, Refused

FORMAT_FILE = "format.json"
FORMAT = {"format": 2}
READABLE = [{"format": 1}, FORMAT]


def visible_files(engine: Engine, path: str) -> list[str]:
    """Spark and Hadoop hide their markers and unfinished work behind a leading `.` or `_`."""
    return [file for file in engine.files(path) if "/." not in file[len(path) :] and "/_" not in file[len(path) :]]


def is_lake(engine: Engine, path: str) -> bool:
    """Refuses a lake that cannot be read as it is."""
    if path.endswith(".parquet") or not engine.exists(f"{path}/{FORMAT_FILE}"):
        return False
    try:
        is_known = json.loads(engine.read_text(f"{path}/{FORMAT_FILE}")) in READABLE
    except ValueError:
        is_known = False
    if not is_known:
        raise Refused(f"{path}/{FORMAT_FILE} does not name format 1 or 2, the only formats that this job reads")
    if engine.exists(f"{path}/journal.json"):
        raise Refused(f"a write to {path} is unfinished; `onset status` finishes it")
    return True


def lake_at(engine: Engine, path: str) -> str | None:
    """The lake that `path` is, or whose results it is."""
    parent, name = posixpath.split(path)
    if is_lake(engine, path):
        return path
    return parent if name == "results" and is_lake(engine, parent) else None


def partitions(file: str) -> list[str]:
    """The names in a file's `name=value` folders."""
    return [unquote(folder.partition("=")[0]) for folder in file.split("/")[:-1] if "=" in folder]


def open_files(engine: Engine, files: list[str]) -> list[tuple[str, str]]:
    """Makes the view `stored`. Folders give a column only if the files lack it."""
    stored = engine.open("stored", files)
    in_files = {columns.meaning(name) for name, _ in stored}
    in_folders = {name for file in files for name in partitions(file) if columns.meaning(name)}
    needed = {name for name in in_folders if columns.meaning(name) not in in_files}
    if not needed:
        return stored
    if needed != in_folders:
        raise Refused(f"the folders alone give {min(needed)}, so the files must not repeat {min(in_folders - needed)}")
    if odd := next((file for file in files if partitions(file) != partitions(files[0])), None):
        raise Refused(f"{files[0]} and {odd} lie in different kinds of name=value folders")
    stored = engine.open("stored", files, posixpath.dirname(files[0].partition("=")[0]))
    if lost := needed - {name for name, _ in stored}:
        raise Refused(f"the {min(lost)}= folders cannot be read as a column; put no plain folder between such folders")
    return stored


def open_results(engine: Engine, path: str, in_lake: bool) -> list[str]:
    """Makes the views, and returns the names of the columns that the table has."""
    files = visible_files(engine, path)
    if not files:
        raise Refused(f"there are no files at {path}")
    found = columns.recognise(open_files(engine, files))
    values = {"duration_s": "CAST(NULL AS DOUBLE)"}
    values |= {name: "CAST(NULL AS STRING)" for name in ("message", "signature", *columns.OF_RUN)}
    values |= {name: f"CAST(NULL AS {kind})" for name, kind in columns.OF_LAKE_RESULT.items()}
    for known, (name, kind) in found.items():
        # Only a lake's signatures are known to come from its messages. onset makes its own where there is none.
        if known != "signature" or in_lake:
            values[known] = checked_value(engine, known, name, kind)
    values["given_test"] = values.pop("test")
    selected = ", ".join(f"{value} AS {quoted(engine, known)}" for known, value in values.items())
    engine.view("given", f"SELECT {selected} FROM stored")
    engine.view("results", "SELECT *, given_test AS test FROM given")
    return list(found)


def open_runs(engine: Engine, files: list[str]) -> None:
    """Makes the view `lake_runs`, with nulls for the details that the lake's format lacks."""
    present = {name for name, _ in engine.open("stored_runs", files)}
    missing = "".join(f", NULL AS {name}" for name in columns.OF_LAKE_RUN if name not in present)
    engine.view("lake_runs", f"SELECT *{missing} FROM stored_runs")


def checked_value(engine: Engine, known: str, name: str, kind: str) -> str:
    cell = "stored." + quoted(engine, name)
    conversion = columns.convert(engine, known, cell, kind)
    if conversion is None:
        raise Refused(f"column {name}: its type is {kind}, which cannot be read as {known}")
    if conversion.advice:
        unread = f"{cell} IS NOT NULL AND NOT ({conversion.absent}) AND ({conversion.value}) IS NULL"
        for (text,) in engine.rows(f"SELECT CAST({cell} AS STRING) FROM stored WHERE {unread} LIMIT 1"):
            raise Refused(f'column {name}: "{text}" {conversion.advice}')
    return conversion.value


def quoted(engine: Engine, name: str) -> str:
    return engine.quote + name.replace(engine.quote, engine.quote * 2) + engine.quote
