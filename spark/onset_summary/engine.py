"""What the summary needs from Spark or DuckDB."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol


class Refused(Exception):
    """The input cannot be read rightly, or the output cannot be written."""


class Engine(Protocol):
    """SQL, and the file system that it reads. Paths have `/` between their parts."""

    errors: tuple[type[Exception], ...]
    """What it raises for a file that it cannot read or write."""
    quote: str
    """The character around a column's name."""
    instant: str
    """The type of a time with a zone."""
    from_millis: str
    """The function that makes a time from milliseconds since 1970."""

    def resolve(self, path: str) -> str:
        """The absolute path, spelled as `files` spells it."""

    def exists(self, path: str) -> bool: ...

    def files(self, path: str) -> list[str]:
        """The file itself, or all files at any depth below the folder; none if it is missing."""

    def read_text(self, file: str) -> str: ...

    def write_text(self, file: str, text: str) -> None: ...

    def copy(self, file: str, target: str) -> None: ...

    def remove(self, path: str) -> None:
        """Deletes a file or a whole folder, if it is there."""

    def open(self, name: str, files: list[str], partitions_below: str | None = None) -> list[tuple[str, str]]:
        """Makes a view of Parquet files, and returns each column's name and lower-case type.

        With `partitions_below`, the `name=value` folders below that one are text columns.
        """

    def open_json(self, name: str, file: str, columns: list[str]) -> None:
        """Makes a view of a file of JSON Lines, whose columns are all text."""

    def view(self, name: str, query: str) -> None: ...

    def write(self, name: str, query: str, folder: str) -> None:
        """Adds the query's rows to a folder as Parquet, and makes a view of the folder."""

    def rows(self, query: str) -> list[tuple[Any, ...]]: ...

    def stream(self, query: str) -> Iterator[tuple[Any, ...]]:
        """The rows a few at a time. No other query may run until they are read."""

    def close(self) -> None: ...
