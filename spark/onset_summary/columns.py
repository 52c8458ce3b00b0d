"""Finds the columns of a table of results, and converts each to the type that the SQL expects."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .engine import Engine, Refused

REQUIRED = ["job", "run_id", "started_at", "test", "status"]
OF_RESULT = ["duration_s", "message"]
OF_RUN = ["release", "payload", "url", "pr"]
# A table with all three has the shape of a lake's results. In any other they are ignored, as `onset ingest` does.
OF_LAKE = ["variants", "state", "signature"]
# What only a lake's results have, with its type. A lake of format 1 lacks these too.
OF_LAKE_RESULT = {"file": "STRING", "cases": "BIGINT", "failed_cases": "BIGINT", "informing": "BOOLEAN"}
OF_LAKE_RUN = {
    "start_is_guess": "BOOLEAN",
    "exit_code": "BIGINT",
    "failure": "STRING",
    "unread": "STRING",
    "attempt": "BIGINT",
    "length_s": "DOUBLE",
}
METRIC = "metric_"

TYPES = {
    "text": r"string|varchar|void|\"null\"",
    "integer": r"u?(tiny|small|big|huge)?int(eger)?",
    "float": r"float|double",
    "decimal": r"decimal\(.*\)",
    "time": r"date|timestamp.*",
    "word": r"boolean|uuid",
}
# Seconds from 1973 to 2200. Within these, a number's size tells its unit.
EPOCH_SECONDS = (100_000_000, 7_258_118_400)
ISO_TIME = (
    "[0-9]{4}-[0-9]{2}-[0-9]{2}"
    "([T ]([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?(Z|[-+][01][0-9](:?[0-5][0-9])?)?)?"
)
# onset analyses metrics as 32-bit floats, and a number of this size rounds to infinity.
METRIC_LIMIT = float(2**128 - 2**103)
NO_METRIC = "'', '-', 'null', chr(92) || 'n', 'nan', '-nan', '+nan', 'nat', 'na', 'n/a', '#n/a', '<na>', 'none'"


@dataclass(frozen=True)
class Conversion:
    """SQL for a column's value. With `advice`, the value is null for a cell that must be refused."""

    value: str
    advice: str | None = None
    absent: str = "FALSE"
    """True for a cell that is not null and yet means no value."""


def squeeze(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def meaning(column: str) -> str | None:
    """`run_id` for `Run ID`, `variant_network_stack` for `Variant Network Stack`, and `metric_CPU` for `Metric CPU`."""
    for known in REQUIRED + OF_RESULT + OF_RUN + OF_LAKE:
        if squeeze(known) == squeeze(column):
            return known
    if metric := re.fullmatch(r"(?ais)metric[-_. ](.+)", column.strip()):
        return METRIC + "_".join(metric[1].split())
    variant = re.fullmatch(r"variant[-_. ](.+)", column.strip().lower())
    return "variant_" + "_".join(variant[1].split()) if variant else None


def recognise(columns: list[tuple[str, str]]) -> dict[str, tuple[str, str]]:
    """The name and type of each column that means something, by its meaning."""
    is_lake = set(OF_LAKE) <= {name for name, _ in columns}
    found: dict[str, tuple[str, str]] = {}
    for name, kind in columns:
        known = name if is_lake and name in OF_LAKE_RESULT | OF_LAKE_RUN else meaning(name)
        if known is None or (known in OF_LAKE and not is_lake):
            continue
        # A metric's name keeps its case, which the engines ignore in a column's.
        if known.lower() in map(str.lower, found):
            raise Refused(f"there are two {known} columns")
        if known.lower() == f"{METRIC}duration":
            raise Refused(f"column {name}: a test's time goes in duration_s")
        if known.startswith("variant_") and not re.fullmatch(r"[\w./-]+", known):
            raise Refused(f"column {name}: name a dimension with letters, digits and _ . / - only")
        found[known] = name, kind
    if missing := [name for name in REQUIRED if name not in found]:
        has = ", ".join(name for name, _ in columns)
        raise Refused(f"a table of results needs a column {' and a column '.join(missing)}; this one has {has}")
    return found


def convert(engine: Engine, known: str, cell: str, kind: str) -> Conversion | None:
    """`None` if a column with this meaning cannot have this type."""
    family = next((family for family, pattern in TYPES.items() if re.fullmatch(pattern, kind)), None)
    text = f"CAST({cell} AS STRING)"
    if known in OF_LAKE_RESULT:
        return Conversion(f"CAST({cell} AS {OF_LAKE_RESULT[known]})")
    if known in OF_LAKE_RUN:
        # A run's details travel as text, in the view `cells`.
        return Conversion(f"CAST(CAST({cell} AS {OF_LAKE_RUN[known]}) AS STRING)")
    if known.startswith(METRIC):
        return metric_value(cell, kind, family)
    if known == "started_at":
        # DuckDB would round nanoseconds. Spark hands them over as integers.
        return time(engine, f"epoch_ns({cell})", "integer") if kind == "timestamp_ns" else time(engine, cell, family)
    if known == "duration_s":
        if family == "text":
            number = matches(f"trim({text})", "-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?")
            value = f"CASE WHEN {number} THEN CAST(trim({text}) AS DOUBLE) END"
            return Conversion(value, "is not a plain number of seconds", f"trim({text}) = ''")
        if kind == "bigint":
            # pandas and Polars store a span so, and neither engine reads its unit.
            return Conversion("CAST(NULL AS DOUBLE)", "may count any unit; write seconds as a floating-point number")
        return Conversion(f"CAST({cell} AS DOUBLE)") if family in ("integer", "float", "decimal") else None
    if family == "float":
        return float_as_text(known, cell, kind)
    if family == "decimal" and not re.fullmatch(r".*,\s*[012]\)" if known == "release" else r".*,\s*0\)", kind):
        return decimal_as_text(known, text)
    return Conversion(text) if family not in (None, "time") else None


def matches(text: str, pattern: str) -> str:
    return f"regexp_extract({text}, '^({pattern})$', 0) <> ''"


def metric_value(cell: str, kind: str, family: str | None) -> Conversion:
    text = f"trim(CAST({cell} AS STRING))"
    if family == "text":
        plain = matches(text, "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?")
        number, absent = f"CASE WHEN {plain} THEN TRY_CAST({text} AS DOUBLE) END", f"lower({text}) IN ({NO_METRIC})"
    elif family in ("integer", "float", "decimal"):
        # By way of text where a cast could change the digits, so that 4.14 does not become 4.139999866.
        number = f"CAST({cell if family == 'integer' or kind == 'double' else text} AS DOUBLE)"
        absent = f"isnan({number})"
    else:
        return Conversion("CAST(NULL AS DOUBLE)", "is not a number")
    # In both engines NaN is greater than any number.
    value = f"CASE WHEN abs({number}) < {METRIC_LIMIT} THEN {number} END"
    return Conversion(value, "is not a plain number within 3.4e38 of zero; write one, or leave the cell empty", absent)


def decimal_as_text(known: str, text: str) -> Conversion:
    """Without the zeros that the type's scale adds."""
    plain = f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text}))"
    if known != "release":
        return Conversion(plain)
    whole = f"WHEN {matches(plain, '[0-9]+')} THEN {plain} || '.0'"
    value = f"CASE {whole} WHEN {matches(plain, '[0-9]+[.][0-9]{2,}')} THEN {plain} END"
    return Conversion(value, "is a number, where 4.1 may be 4.10; write this column as text")


def float_as_text(known: str, cell: str, kind: str) -> Conversion:
    text, absent = f"CAST({cell} AS STRING)", f"isnan({cell})"
    if known == "release":
        value = f"CASE WHEN {matches(text, '[0-9]+[.](0|[0-9]{2,})')} THEN {text} END"
        return Conversion(value, "is a floating-point number, where 4.1 may be 4.10; write this column as text", absent)
    exact_below = 2**24 if kind == "float" else 2**53
    value = (
        f"CASE WHEN abs({cell}) >= {exact_below} THEN NULL"
        f" WHEN {cell} = floor({cell}) THEN CAST(CAST({cell} AS BIGINT) AS STRING)"
        f" WHEN {matches(text, '[0-9]+[.][0-9]+')} THEN {text} END"
    )
    return Conversion(value, "is a floating-point number that may have lost digits; write this column as text", absent)


def time(engine: Engine, cell: str, family: str | None) -> Conversion | None:
    """A time without a zone is UTC, because both engines are set to that zone."""
    if family == "time":
        return Conversion(f"CAST({cell} AS {engine.instant})")
    if family == "text":
        text = f"trim(CAST({cell} AS STRING))"
        value = f"CASE WHEN {matches(text, ISO_TIME)} THEN TRY_CAST({text} AS {engine.instant}) END"
        return Conversion(value, "is not a time that this job reads; write it like 2023-04-04T14:35:33Z")
    if family == "integer":
        count = f"TRY_CAST({cell} AS BIGINT)"
        millis = {1: f"{count} * 1000", 10**3: count}
        millis |= {unit * 1000: f"round(({count} - {count} % {unit}) / {unit})" for unit in (10**3, 10**6)}
    elif family in ("float", "decimal"):
        count, millis = cell, {1: f"floor(CAST({cell} AS DECIMAL(24, 6)) * 1000)"}
    else:
        return None
    first, end = EPOCH_SECONDS
    cases = " ".join(
        f"WHEN {count} >= {first * unit} AND {count} < {end * unit} THEN CAST({value} AS BIGINT)"
        for unit, value in millis.items()
    )
    return Conversion(f"{engine.from_millis}(CASE {cases} END)", "is no time since 1970; write a timestamp")
