"""A summary has the metrics that `onset ingest` stores, and so the same incidents."""

import os
import subprocess
from pathlib import Path

import pytest

from onset_summary.engine import Engine, Refused
from support import ONSET, content, incidents, onset, row, summarise, union, write

TOKEN = "ghp_" + "Ab3" * 12


@pytest.mark.parametrize("source", ["in.parquet", "lake"])
def test_an_open_incident(engine: Engine, source: str) -> None:
    history = row(
        run_id="n",
        started_at="TIMESTAMP '2024-01-01' + to_hours(n * 4)",
        test=f"'clone {TOKEN}'",
        metric_cpu_s="(if(n < 70, 5, 8) + n * 7 % 10 / 50)::DOUBLE",
    )
    write("in.parquet", history + " FROM range(100) t(n)")
    onset("lake", "ingest", "in.parquet")
    summarise(engine, source)
    assert content("summary") == content("lake")
    expected = incidents("lake")
    assert [incident["kind"] for incident in expected["incidents"]] == ["metric"]
    assert incidents("summary") == expected


def test_awkward_names_values_and_repeats(engine: Engine) -> None:
    absent = ["", " ", "-", "NULL", "\\N", "NaN", "-nan", "NaT", "NA", "n/a", "#N/A", "<NA>", "None"]
    texts = [*absent, " 1.5 ", "-2", "+3", ".5", "6.", "1E-3", "3.4028235e38"]
    rows = [row(test=f"'text {n}'", metric_text=f"'{text}'") for n, text in enumerate(texts)]
    for test, values in {"odd": "9 1 1", "even": "1 2 3 9", "gaps": "4 'nan' NULL", "no": "'nan'"}.items():
        for status, value in zip(["fail", "skip", "pass", "pass"], values.split(), strict=False):
            rows.append(row(test=f"'{test}'", status=f"'{status}'", metric_x=f"{value}::DOUBLE"))
    types = {
        "Metric CPU  s": "0.1::FLOAT",
        "metric.it's`a\\b.c": "1.234::DECIMAL(38, 9)",
        "METRIC-é": "18446744073709551615::UBIGINT",
        "metric_count": "-7::BIGINT",
        "metric_void": "NULL::BOOLEAN",
        "metric_": "1",
        "metrics": "1",
    }
    write("in/metric_nodes=3/a.parquet", union(rows))
    write("in/metric_nodes=5/b.parquet", row(run_id="'2'", **types))
    onset("lake", "ingest", "in")
    summarise(engine, "in")
    assert content("summary") == content("lake")
    assert len({metric for *_, metric, _ in content("summary")["metrics"]}) == 7


def test_names_that_masking_makes_one_keep_their_own_values(duck: Engine) -> None:
    write("in.parquet", union([row(test=f"'{TOKEN}{n}'", metric_x=str(n)) for n in (1, 2)]))
    summarise(duck, "in.parquet")
    found = [(test, value) for _, _, test, _, value in content("summary")["metrics"]]
    assert found == [("ghp_[masked]", 1), ("ghp_[masked] (2)", 2)]


def test_a_lakes_metric_of_a_test_without_results(duck: Engine) -> None:
    Path("onset.toml").write_text('[metrics.boots]\nfiles = "*.log"\ncount = "Linux version"\n')
    Path("node.log").write_text("Linux version 6\n" * 2)
    onset("lake", "ingest", "node.log", "--job", "e2e", "--run-id", "2", "--exit-code", "0")
    write("in.parquet", row())
    onset("lake", "ingest", "in.parquet")
    summarise(duck, "lake/results")
    assert content("summary") == content("lake")
    assert content("summary")["metrics"] == [("e2e", "2", "boots", "boots", 2)]


def test_no_values_make_no_table(duck: Engine) -> None:
    write("in.parquet", row(metric_x="'nan'::DOUBLE"))
    summarise(duck, "in.parquet")
    assert not Path("summary/metrics").exists()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"metric_x": "'fast'"}, 'column metric_x: "fast"'),
        ({"metric_x": "'1,234'"}, 'column metric_x: "1,234"'),
        ({"metric_x": "'inf'"}, "column metric_x: "),
        ({"metric_x": "'1e999'"}, "column metric_x: "),
        ({"metric_x": "'-inf'::FLOAT"}, "column metric_x: "),
        ({"Metric X": "3.5e38::DOUBLE"}, "column Metric X: "),
        ({"metric_x": "true"}, 'column metric_x: "true"'),
        ({"metric_x": "DATE '2024-01-01'"}, 'column metric_x: "2024-01-01"'),
        ({"metric_x": "[1]"}, "column metric_x: "),
        ({"metric_Duration": "1"}, "column metric_Duration: a test's time goes in duration_s"),
        ({"metric x": "1", "metric_x": "2"}, "two metric_x columns"),
    ],
)
def test_what_ingest_refuses(engine: Engine, cells: dict[str, str], cause: str) -> None:
    write("in.parquet", row(**cells))
    ingest = subprocess.run([ONSET, "--lake", "lake", "ingest", "in.parquet"], capture_output=True, check=False)
    assert ingest.returncode == 2
    with pytest.raises(Refused, match=cause):
        summarise(engine, "in.parquet")
    assert not os.path.exists("summary")
