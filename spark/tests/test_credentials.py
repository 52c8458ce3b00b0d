"""The job masks what onset masks, and a summary holds no credential."""

import tomllib
from pathlib import Path

import duckdb
import pytest

from onset_summary.engine import Engine
from onset_summary.mask import masked
from support import content, onset, row, summarise, write

EXAMPLES = tomllib.loads((Path(__file__).parents[2] / "data/credential_examples.toml").read_text(encoding="utf-8"))
LONG = "Ab3" * 14


def examples(kind: str) -> list[tuple[str, str]]:
    """Each text, and what masking makes of it."""
    return [
        (template.replace("{}", secret.replace("LONG", LONG)), template.replace("{}", "[masked]"))
        for template, secret in EXAMPLES[kind]["masked"]
    ] + [(text, text) for text in EXAMPLES[kind]["kept"]]


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@pytest.mark.parametrize("kind", ["text", "name"])
def test_the_examples_that_onset_is_tested_with(kind: str) -> None:
    for text, expected in examples(kind):
        assert masked(text, kind) == masked(expected, kind) == expected


def test_names_links_and_messages(engine: Engine) -> None:
    url = literal(f"https://me:{LONG}@ci.example/1")
    names = [text for text, _ in examples("name")] + [f"test_clone[ghp_{LONG}b]"]
    rows = [row(test=literal(name), url=url) for name in names]
    rows.append(row(run_id="'2'", test=literal(names[-1])))
    for number, (text, _) in enumerate(examples("text")):
        rows.append(row(run_id="'3'", test=f"'{number:03}'", status="'fail'", message=literal(text)))
    write("in.parquet", " UNION ALL BY NAME ".join(rows))
    summarise(engine, "in.parquet")

    messages = duckdb.execute("SELECT message FROM 'summary/failures/*.parquet' ORDER BY test").fetchall()
    assert messages == [(expected,) for _, expected in examples("text")]
    assert not Path("summary/work").exists()
    for file in Path("summary").glob("*/*.parquet"):
        assert LONG not in str(duckdb.read_parquet(str(file)).fetchall())
    onset("lake", "ingest", "in.parquet")
    assert content("summary") == content("lake")
    assert "test_clone[ghp_[masked]] (2)" in content("summary")["runs"][0][9]
