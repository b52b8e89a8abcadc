"""Small runs of every index, exposure method, start and stop, as release 0.1.0 gave them.

`runs-0.1.0.json` came from running this file under that release. Never write it again with a
later one: a difference means that a seed no longer gives the tests that users have published.
"""

import itertools
import json
from pathlib import Path

import numpy as np

import cdcat

FOLDER = Path(__file__).parent
RUNS, BANK = FOLDER / "runs-0.1.0.json", FOLDER / "bank.json"
N_EXAMINEES = 10

INDICES = ["gdi", "pwkl", "mpwkl", "kl", "mi", "random", {"function": "expected_gap"}]
METHODS = ["none", "rp", "rt", "sdbs", "brt", "dbs", "randomesque", "progressive", "priced"]
METHODS += [{"method": "sympson-hetter", "rate": 0.5}]
STARTS = [None, "best", "random", "one-per-attribute", ["item9", "item2"]]
STOPS = [
    None,
    {"rule": "profile", "threshold": 0.7},
    {"rule": "profile", "threshold": 0.6, "runner_up": 0.1},
    {"rule": "attribute", "threshold": 0.8},
]
BLUEPRINT = [
    {"kind": "attribute-minimum", "count": 2},
    {"kind": "content-range", "column": "content", "minimum": 1, "maximum": 4},
    {"kind": "enemies", "items": ["item1", "item2", "item3"]},
]


def expected_gap(bank, posterior):
    mean = bank.success @ posterior
    return abs(bank.success - mean[:, None]) @ posterior - 0.1


def run(bank, case):
    """Return each examinee's items, answers, profile, stop reason and mastery."""
    own = expected_gap if isinstance(case["design"]["index"], dict) else None
    design = cdcat.Design.from_dict(case["design"], own)
    if case["replayed"]:
        responses = cdcat.generate.random_responses(bank, N_EXAMINEES, case["seed"])
        is_kept = np.arange(responses.size).reshape(responses.shape) % 7 > 1
        result = cdcat.replay(bank, design, responses.where(is_kept), case["seed"])
    else:
        result = cdcat.simulate(bank, design, N_EXAMINEES, case["seed"])
    return [
        " ".join(
            [
                ",".join(map(str, result.item_positions[row, :length])),
                "".join(map(str, result.answers[row, :length])),
                "".join(map(str, result.estimates[row])),
                result.stop_reasons[row],
                f"{result.mastery[row].sum():.9f}",
            ]
        )
        for row, length in enumerate(result.lengths)
    ]


def cases():
    """Cross index with method, and start with stop; draw the other options."""
    rng = np.random.default_rng(0)

    def any_of(values):
        return values[rng.integers(len(values))]

    grid = [(*pair, any_of(STARTS), any_of(STOPS)) for pair in itertools.product(INDICES, METHODS)]
    for start, stop in itertools.product(STARTS, STOPS):
        grid += [(any_of(INDICES), method, start, stop) for method in ("none", any_of(METHODS))]
    for seed, (index, method, start, stop) in enumerate(grid):
        design = {"index": index, "exposure": method, "start": start, "stop": stop, "max_items": 9}
        design["estimator"] = any_of(["map", "map", "mle", "eap"])
        if method == "rp" or rng.random() < 0.25:
            design["max_exposure"] = 0.5 if start == "one-per-attribute" else 0.25
        elif rng.random() < 0.25:
            design["constraints"] = BLUEPRINT
        yield {"design": design, "seed": seed, "replayed": bool(rng.random() < 0.2)}


if __name__ == "__main__":
    assert cdcat.__version__ == "0.1.0"
    models = ["dina", "dino", "acdm", "llm", "rrum", "gdina"]
    bank = cdcat.generate.random_bank(48, 4, models, seed=1)
    prior = np.arange(16) % 3 + 2
    bank = bank.replace(prior=prior / prior.sum(), metadata={"content": list("abc") * 16})
    cdcat.write_bank(bank, BANK)
    lines = [json.dumps(case | {"tests": run(bank, case)}) for case in cases()]
    RUNS.write_text("[\n" + ",\n".join(lines) + "\n]\n")
