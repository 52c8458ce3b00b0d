"""The speed benchmark. It prints Markdown tables; docs/speed.md has the method."""

import argparse
import os
import tempfile
from pathlib import Path

import growth
import versus
from measure import generate

PARTS = ["recorded", "synthetic", "timed", "tenfold", "additions", "trickle"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--onset", type=Path, default=Path("target/release/onset"), help="default: %(default)s")
    parser.add_argument("--peer", type=Path, help="a Python script that takes the path of a flat results table")
    parser.add_argument("--recorded", type=Path, help="a real history, in any form that onset ingests")
    parser.add_argument("--rounds", type=int, default=7, help="default: %(default)s")
    args = parser.parse_args()
    if args.peer is None and set(args.parts) & set(PARTS[:3]):
        parser.error("recorded, synthetic and timed need --peer")
    if args.recorded is None and "recorded" in args.parts:
        parser.error("recorded needs --recorded")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    for flag in ("onset", "peer", "recorded"):
        if (path := getattr(args, flag)) is not None and not path.exists():
            parser.error(f"--{flag}: {path} does not exist")
    if not (args.onset.is_file() and os.access(args.onset, os.X_OK)):
        parser.error(f"--onset: {args.onset} is not a program")
    args.onset = args.onset.absolute()

    for part in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            match part:
                case "recorded":
                    table = versus.flatten(args.onset, args.recorded, work)
                    versus.compare("Recorded", args.onset, args.peer, table, work, args.rounds)
                case "synthetic" | "timed":
                    table = generate(work / "table.parquet", *(["--durations"] if part == "timed" else []))
                    versus.compare(part.capitalize(), args.onset, args.peer, table, work, args.rounds)
                case "tenfold":
                    growth.tenfold(args.onset, work, args.rounds)
                case "additions":
                    growth.additions(args.onset, work)
                case "trickle":
                    growth.trickle(args.onset, work, args.rounds)


if __name__ == "__main__":
    main()
