"""Masks credentials as src/model/mask.rs does, by the rules of the same file."""

from __future__ import annotations

import base64
import re
import tomllib
from collections.abc import Callable
from importlib import resources
from itertools import pairwise

MASK = b"[masked]"
RULES = tomllib.loads(resources.files(__package__).joinpath("credentials.toml").read_text(encoding="utf-8"))
CLUE: str = RULES["clue"]


def is_switch_or_count(text: bytes) -> bool:
    return re.fullmatch(rb"(?i)ok|true|false|yes|no|on|off|none|null|nil|[0-9#./%]{0,5}", text) is not None


def has_many_capitals(text: bytes) -> bool:
    return len(text) >= 12 and len(re.findall(rb"[A-Z]", text)) * 4 > len(text)


def is_random(text: bytes) -> bool:
    return len(text) >= 5 and b"://" not in text and (bool(re.search(rb"[0-9#]", text)) or has_many_capitals(text))


def is_generated(word: bytes) -> bool:
    switches = sum(a != b for a, b in pairwise(byte in b"0123456789" for byte in word))
    if len(word) < 12:
        return len(word) >= 8 and switches >= 2
    return len(word) >= 20 or switches >= 1 or (has_many_capitals(word) and word != word.upper())


def is_login(text: bytes) -> bool:
    digits = text.rstrip(b"=")
    decoded = base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")
    return b":" in decoded and re.fullmatch(rb"[ -~\n]*", decoded) is not None


LOOKS: dict[str, Callable[[bytes], bool]] = {
    "any": lambda _: True,
    "stated": lambda secret: not is_switch_or_count(secret),
    "random": is_random,
    "generated": lambda secret: any(map(is_generated, re.split(rb"[-_./:=, \n]", secret))),
    "login": is_login,
}


def expanded(pattern: str) -> str:
    return re.sub(r"\{([a-z_]+)\}", lambda part: expanded(RULES["parts"][part[1]]), pattern)


SHAPES = [(re.compile(expanded(shape["pattern"]).encode()), shape) for shape in RULES["shape"]]


def hide(text: bytes, pattern: re.Pattern[bytes], fits: Callable[[bytes], bool]) -> bytes:
    pieces, copied, start = [], 0, 0
    while found := pattern.search(text, start):
        group = found.lastindex or 0
        start = found.end(group)
        if group and not text.startswith(MASK, found.start(group)) and fits(found[group]):
            pieces += [text[copied : found.start(group)], MASK]
            copied = start
    return b"".join([*pieces, text[copied:]])


def masked(text: str, kind: str = "text") -> str:
    """`kind` is `name` for a test's name, and `text` for anything else."""
    if not re.search(CLUE, text.lower()):
        return text
    hidden = text.encode(errors="replace")
    for pattern, shape in SHAPES:
        hidden = hide(hidden, pattern, LOOKS[shape.get(kind, "generated")])
    return hidden.decode(errors="replace")
