"""The engines under test, and onset as the judge. ONSET names the binary."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from onset_summary.engine import Engine
from summarise import start
from support import QUICK_SPARK

# A zone far from UTC, for both engines and the JVM: no answer may depend on it.
os.environ["TZ"] = "Pacific/Chatham"
time.tzset()
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_SUBMIT_ARGS"] = subprocess.list2cmdline(["--master", "local[2]", *QUICK_SPARK, "pyspark-shell"])


@pytest.fixture(scope="session", params=["duckdb", "spark"])
def engine(request: pytest.FixtureRequest) -> Iterator[Engine]:
    started = start(request.param)
    yield started
    started.close()


@pytest.fixture(scope="session")
def duck() -> Iterator[Engine]:
    """For what the engines share, because a whole summary costs Spark seconds."""
    started = start("duckdb")
    yield started
    started.close()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
