"""Builds the summary that onset analyses from results in Parquet, on Apache Spark or DuckDB. See docs/spark.md."""

import argparse
import sys

from onset_summary.build import build
from onset_summary.engine import Engine, Refused
from onset_summary.mask import masked


def start(name: str) -> Engine:
    """Imports only the engine that is asked for, so that the other need not be installed."""
    if name == "duckdb":
        from onset_summary.on_duckdb import DuckDB

        return DuckDB()
    from onset_summary.on_spark import Spark

    return Spark()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", help="a lake, or a Parquet file or folder of flat results")
    parser.add_argument("summary", help="a new or empty folder")
    parser.add_argument("--payloads", metavar="LAKE", help="the lake whose payloads and changes to carry over")
    parser.add_argument("--engine", choices=["spark", "duckdb"], default="spark")
    arguments = parser.parse_args()
    try:
        engine = start(arguments.engine)
    except ModuleNotFoundError as error:
        print(f"error: --engine {arguments.engine} needs the Python package {error.name}", file=sys.stderr)
        return 2
    expected: tuple[type[Exception], ...] = (Refused, *engine.errors)
    try:
        runs, results = build(engine, arguments.results, arguments.summary, arguments.payloads)
    except expected as error:
        # Spark's errors come with the frames of a Java stack.
        lines = dict.fromkeys(line for line in str(error).splitlines() if line and not line.startswith("\t"))
        print(masked(f"error: cannot summarise {arguments.results}: " + "\n".join(lines)), file=sys.stderr)
        return 2
    finally:
        engine.close()
    print(f"Summarised {results:,} results of {runs:,} runs in {arguments.summary}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
