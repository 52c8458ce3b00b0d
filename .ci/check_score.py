"""Fails if the detector has got worse: check_score.py ONSET SHARED.

It runs SHARED/evaluate/score.py on one recorded release and one seed, which plants 40 regressions.
"""

import json
import subprocess
import sys
from pathlib import Path

# Each limit leaves room for two of the 40 plants, or one alarm, to fall the other way. Tighten it after a real gain.
AT_LEAST = {"recall": 0.925, "onset covered": 0.89, "job overlap": 0.94, "test overlap": 0.95}
AT_MOST = {"false alarms": 1, "strays": 1, "onset hours": 8.0, "alerts per plant": 1.06, "mixed up": 0.06}


def score(onset: str, shared: Path) -> dict[str, float]:
    scorer, release = shared / "evaluate/score.py", shared / "data/testgrid/4.9.tar.xz"
    command = [sys.executable, "-B", str(scorer), onset, str(release), "--seeds", "1", "--json"]
    figures: dict[str, float] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["onset"]
    return figures


def losses(figures: dict[str, float]) -> list[str]:
    # Written with `not`, so that a figure that is NaN counts as a loss.
    low = [f"{name} is under {limit}" for name, limit in AT_LEAST.items() if not figures[name] >= limit]
    high = [f"{name} is over {limit}" for name, limit in AT_MOST.items() if not figures[name] <= limit]
    return low + high


def main() -> None:
    onset, shared = sys.argv[1:]
    figures = score(onset, Path(shared))
    for name, value in figures.items():
        print(f"{name:18}{value:8.3f}")
    if lost := losses(figures):
        sys.exit("The detector has got worse: " + "; ".join(lost))


if __name__ == "__main__":
    main()
