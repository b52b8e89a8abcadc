"""Write skips-v1.sqlite and skips-v1.json. Run it in this folder, under release 0.1.0 only.

Each test is stored, and saved as a session, with the `stop_reason` that this release gave it.
"""

import json
import random
from pathlib import Path

import cdcat
from cdcat import AttributeThreshold, Design, ProfileThreshold
from cdcat.constraints import AttributeMinimum

DESIGNS = {
    "least": Design(max_items=5, min_items=4, stop=ProfileThreshold(0.7, 0.15)),
    "minima": Design(max_items=7, stop=AttributeThreshold(0.7), constraints=[AttributeMinimum(3)]),
    "start": Design(max_items=6, stop=ProfileThreshold(0.3), start=[f"item{n}" for n in "1234"]),
}

if __name__ == "__main__":
    assert cdcat.__version__ == "0.1.0"
    bank, rng, tests = cdcat.generate.random_bank(16, 2, seed=1), random.Random(1), []
    with cdcat.Store("skips-v1.sqlite") as store:
        for name, design in DESIGNS.items():
            exam = store.exam(name, bank, design, seed=1)
            for examinee in range(12):
                session = cdcat.Session(bank, design, 1, examinee)
                for _ in range(rng.randint(2, 7)):
                    if (item := session.next_item()) is None:
                        break
                    assert exam.next_item(examinee) == item
                    if (answer := rng.choice([0, 1, 1, None, None])) is None:
                        session.skip(item), exam.skip(examinee, item)
                    else:
                        session.answer(item, answer), exam.answer(examinee, item, answer)
                if examinee % 4 == 0:  # leaves an item pending, unless the test is over
                    assert exam.next_item(examinee) == session.next_item()
                tests.append([name, session.diagnosis().stop_reason, json.loads(session.to_json())])
    Path("skips-v1.json").write_text("[\n" + ",\n".join(map(json.dumps, tests)) + "\n]\n")
