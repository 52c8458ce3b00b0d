"""DuckDB, on local files."""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from .engine import Refused


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def listed(files: list[str]) -> str:
    return "[" + ", ".join(literal(glob.escape(file)) for file in files) + "]"


def fail(error: OSError) -> None:
    raise error


class DuckDB:
    errors: tuple[type[Exception], ...] = (duckdb.Error, OSError)
    quote = '"'
    instant = "TIMESTAMPTZ"
    from_millis = "epoch_ms"

    def __init__(self) -> None:
        self.spill = tempfile.TemporaryDirectory()
        self.connection = duckdb.connect(config={"temp_directory": self.spill.name})
        self.connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def resolve(self, path: str) -> str:
        if "://" in path:
            raise Refused(f"{path} is a URL, and with DuckDB this job takes only local paths; copy it, or use Spark")
        return Path(os.path.abspath(path)).as_posix()

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def files(self, path: str) -> list[str]:
        if not os.path.isdir(path):
            return [path] if self.exists(path) else []
        walk = os.walk(path, onerror=fail, followlinks=True)
        return sorted(Path(folder, name).as_posix() for folder, _, names in walk for name in names)

    def read_text(self, file: str) -> str:
        return Path(file).read_text(encoding="utf-8", errors="replace")

    def write_text(self, file: str, text: str) -> None:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(text, encoding="utf-8")

    def copy(self, file: str, target: str) -> None:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)

    def remove(self, path: str) -> None:
        if os.path.isdir(path):
            shutil.rmtree(path)
        else:
            Path(path).unlink(missing_ok=True)

    def open(self, name: str, files: list[str], partitions_below: str | None = None) -> list[tuple[str, str]]:
        self.refuse_mixed_types(files)
        hive = f"hive_partitioning = {partitions_below is not None}, hive_types_autocast = false"
        self.view(name, f"FROM read_parquet({listed(files)}, union_by_name = true, {hive})")
        return [(column, kind.lower()) for column, kind, *_ in self.rows(f"DESCRIBE {name}")]

    def refuse_mixed_types(self, files: list[str]) -> None:
        """DuckDB would convert them to one, and round a long id or turn the release 4.10 into 4.1."""
        seen: dict[str, tuple[str, str]] = {}
        for file in files:
            for column, kind, *_ in self.rows(f"DESCRIBE FROM read_parquet({listed([file])}, hive_partitioning = 0)"):
                first_kind, first_file = seen.setdefault(column.lower(), (kind, file))
                if kind != first_kind:
                    raise Refused(f"column {column}: it is {first_kind} in {first_file} but {kind} in {file}")

    def open_json(self, name: str, file: str, columns: list[str]) -> None:
        types = ", ".join(f"{column}: 'TEXT'" for column in columns)
        self.view(name, f"FROM read_ndjson({listed([file])}, columns = {{{types}}}, hive_partitioning = false)")

    def view(self, name: str, query: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def write(self, name: str, query: str, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)
        # onset reads a file whole, and several side by side.
        options = "FORMAT parquet, COMPRESSION zstd, ROW_GROUPS_PER_FILE 32, APPEND"
        self.connection.execute(f"COPY ({query}) TO {literal(folder)} ({options})")
        self.view(name, f"FROM read_parquet({listed(self.files(folder))}, hive_partitioning = false)")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def stream(self, query: str) -> Iterator[tuple[Any, ...]]:
        return iter(self.connection.execute(query).fetchone, None)

    def close(self) -> None:
        self.connection.close()
        self.spill.cleanup()
