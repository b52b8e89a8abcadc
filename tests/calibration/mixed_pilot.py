"""A bank with every kind of item, whose chances are written out here from the models' formulas."""

from itertools import product

import numpy as np
import pandas as pd

ATTRIBUTES = ["A1", "A2", "A3"]
PROFILES = ["".join(bits) for bits in product("01", repeat=3)]

BINARY = {"B1": "100", "B2": "010", "B3": "001", "B4": "110", "B5": "011", "B6": "101"}
STEPS = {
    "S1": ["100", "010"],
    "S2": ["001", "110", "010"],
    "S3": ["011", "100"],
    "S4": ["010", "001"],
}
OPTIONS = {  # the q-vectors of options A, B, ..., and the key
    "M1": (["100", "110", "010", "000"], "B"),
    "M2": (["111", "000", "011", "001"], "A"),
    "M3": (["000", "000", "101"], "C"),
}
LOW, HIGH = 0.15, 0.85


def mixed_q():
    rows = [(item, None, None, None, vector) for item, vector in BINARY.items()]
    for item, vectors in STEPS.items():
        rows += [(item, step, None, None, own) for step, own in enumerate(vectors, 1)]
    for item, (vectors, key) in OPTIONS.items():
        pairs = zip("ABCD", vectors, strict=False)
        rows += [(item, None, option, int(option == key), own) for option, own in pairs]
    cells = [(*row[:-1], *map(int, row[-1])) for row in rows]
    return pd.DataFrame(cells, columns=["item", "step", "option", "key", *ATTRIBUTES])


def has(profile, vector):
    return all(own >= needed for own, needed in zip(profile, vector, strict=True))


def reduced(profile, vector):
    return "".join(own for own, needed in zip(profile, vector, strict=True) if needed == "1")


def group_of(profile, vectors):
    within_reach = [vector for vector in vectors if has(profile, vector)]
    return max(within_reach, key=lambda vector: vector.count("1"), default="000")


def score_chances(passing):
    return [np.prod(passing[:score]) * (1 - own) for score, own in enumerate([*passing, 0])]


def true_tables():
    """Return each item's answers by profiles. Steps are DINA, but the first of S3 is additive."""
    tables = {}
    for item, vectors in ({item: [own] for item, own in BINARY.items()} | STEPS).items():
        columns = {}
        for profile in PROFILES:
            passing = [HIGH if has(profile, vector) else LOW for vector in vectors]
            if item == "S3":
                passing[0] = LOW + (HIGH - LOW) * profile[1:].count("1") / 2
            columns[profile] = score_chances(passing)
        tables[item] = pd.DataFrame(columns)
    for item, (vectors, _) in OPTIONS.items():
        columns = {}
        for profile in PROFILES:
            group = group_of(profile, vectors)
            weights = np.array([1 + 9 * (own == group != "000") for own in vectors])
            columns[profile] = weights / weights.sum()
        tables[item] = pd.DataFrame(columns, list("ABCD"[: len(vectors)]))
    return tables


def pilot(n_examinees, seed=1, missing=0.0, profiles=PROFILES, tables=None):
    random = np.random.default_rng(seed)
    drawn, columns = random.choice(profiles, n_examinees), {}
    for item, table in (tables or true_tables()).items():
        below = table[drawn].to_numpy().cumsum(axis=0)[:-1] < random.random(n_examinees)
        answers = pd.Series(table.index[below.sum(axis=0)])
        columns[item] = answers.mask(random.random(n_examinees) < missing)
    return pd.DataFrame(columns)


def likelihoods(tables, responses):
    """Return the chance of each examinee's answers, by profile."""
    found = 1.0
    for item, answers in responses.items():
        found = found * tables[item].reindex(answers).fillna(1.0).to_numpy()
    return found


def tables_of(bank):
    return {item: bank.distribution(item) for item in bank.items}
