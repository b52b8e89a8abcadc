"""Sequential G-DINA and MC-DINA against the fits and CPU times recorded from R's GDINA.

    python -m benchmarks.against_r FOLDER...

Each folder holds responses.csv, q.csv and R's fits.json.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median

from cdcat import calibrate

REPEATS = 7


def compare(folder):
    for model, r in json.loads((folder / "fits.json").read_text())["models"].items():
        seconds = []
        for _ in range(REPEATS):
            start = time.process_time()
            fit = calibrate(
                folder / "responses.csv", folder / "q.csv", model, False, "ml", threads=1
            )
            seconds.append(time.process_time() - start)
        print(
            f"{folder.name:<12}{model:<8}log-likelihood {fit.log_likelihood:.4f} "
            f"(R {r['log_likelihood']:.4f}), median CPU seconds {median(seconds):.3f} "
            f"(R {r['default_settings']['cpu_seconds']:.2f})"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    for folder in parser.parse_args().folders:
        compare(folder)
