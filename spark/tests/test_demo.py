"""The job as a user runs it, on the demo's lake."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from support import QUICK_SPARK, content, incidents, onset

SPARK = Path(__file__).parent.parent


@pytest.fixture
def lake() -> str:
    """The demo's lake, without what its first analysis left for later ones."""
    onset("demo/lake", "demo")
    shutil.rmtree("demo/lake/state")
    return os.path.abspath("demo/lake")


def assert_same_answers(lake: str, summary: str) -> None:
    tables = {"format.json", "runs", "failures", "test_sets", "skip_sets", "durations", "payloads", "changes"}
    assert {name for name in os.listdir(summary) if not name.startswith(".")} == tables
    assert content(summary) == content(lake)
    expected = incidents(lake)
    assert {"pass-rate", "duration"} <= {incident["kind"] for incident in expected["incidents"]}
    assert any(incident["suspects"] for incident in expected["incidents"])
    assert incidents(summary) == expected
    reports = []
    for source, out in ((lake, "expected"), (summary, "found")):
        onset(source, "report", "--out", out, "--as-of", expected["as_of"])
        reports.append(json.loads(Path(out, "report.json").read_text()))
    assert reports[0] == reports[1]


def test_duckdb_gives_the_same_incidents(lake: str) -> None:
    subprocess.run([sys.executable, SPARK / "summarise.py", "--engine", "duckdb", lake, "summary"], check=True)
    assert_same_answers(lake, "summary")


def test_two_spark_executors_give_the_same_incidents(lake: str) -> None:
    # As on a cluster, the driver has only the script and the zip, and the data lies behind a URL that is not `file:`.
    shutil.copy(SPARK / "summarise.py", ".")
    subprocess.run([sys.executable, "-m", "zipfile", "-c", "job.zip", SPARK / "onset_summary"], check=True)
    os.mkdir("events")
    settings = [
        f"spark.hadoop.fs.viewfs.mounttable.bucket.link./ci={Path.cwd().as_uri()}",
        "spark.scheduler.minRegisteredResourcesRatio=1",
        "spark.cores.max=2",
        "spark.eventLog.enabled=true",
        "spark.eventLog.dir=events",
        "spark.eventLog.compress=false",
        "spark.eventLog.rolling.enabled=false",
    ]
    submit = ["spark-submit", "--master", "local-cluster[2,1,1024]", *QUICK_SPARK, "--py-files", "job.zip"]
    job = ["summarise.py", "viewfs://bucket/ci/demo/lake", "viewfs://bucket/ci/summary"]
    subprocess.run([*submit, *(f"--conf={setting}" for setting in settings), *job], check=True, timeout=900)

    [log] = Path("events").glob("app-*")
    events = [json.loads(line) for line in log.read_bytes().splitlines()]
    executors = {
        event["Executor ID"]: event["Executor Info"]["Host"]
        for event in events
        if event["Event"] == "SparkListenerExecutorAdded"
    }
    assert list(executors.values()) == ["127.0.0.1"] * 2
    rows_read: Counter[str] = Counter()
    for task in (event for event in events if event["Event"] == "SparkListenerTaskEnd"):
        rows_read[task["Task Info"]["Executor ID"]] += task["Task Metrics"]["Input Metrics"]["Records Read"]
    assert rows_read.keys() == executors.keys()
    assert min(rows_read.values()) > 10_000
    assert_same_answers(lake, "summary")
