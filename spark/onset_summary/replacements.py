"""Finds the texts of a table that hold credentials, so that the SQL can put masked ones in their place."""

from __future__ import annotations

import hashlib
import json

from .engine import Engine
from .mask import masked


def find(engine: Engine, name: str, texts: str, work: str, kind: str = "text") -> bool:
    """Makes the view `name`, with a row for each of the query's texts that masking changes, and says if there is one.

    A row has the text's SHA-1 in `digest` and its replacement in `masked`, so the text itself is never written.
    The driver does the masking, because the engines' patterns differ from onset's and from each other's.
    """
    lines = [
        json.dumps({"digest": hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest(), "masked": hidden})
        for (text,) in engine.stream(texts)
        if text and (hidden := masked(text, kind)) != text
    ]
    if lines:
        engine.write_text(f"{work}/{name}.json", "\n".join(lines))
        engine.open_json(name, f"{work}/{name}.json", ["digest", "masked"])
    else:
        engine.view(name, "SELECT '' AS digest, '' AS masked WHERE FALSE")
    return bool(lines)
