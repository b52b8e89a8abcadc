"""Banks whose items have more than two answers, with literal formulas for them."""

import itertools

import mpmath
import naive
import numpy as np
import pandas as pd

from cdcat import ItemBank


def table_bank(n_items=40, n_attributes=3, seed=0, sizes=(2, 3, 4, 5), sharpness=0.7, **options):
    """Return random tables, half of them of options, joined to a few binary items."""
    rng, binary = np.random.default_rng(seed), naive.mixed_bank(8, n_attributes, seed, **options)
    q = rng.random((n_items, n_attributes)) < 0.4
    q[np.arange(n_items), rng.integers(n_attributes, size=n_items)] = True
    q[:n_attributes] = np.eye(n_attributes)
    names, tables, keys = [f"T{number}" for number in range(n_items)], {}, {}
    for name, row in zip(names, q, strict=True):
        size, cells = rng.choice(sizes), [*map("".join, itertools.product("01", repeat=row.sum()))]
        chances = rng.dirichlet(np.full(size, sharpness), len(cells)).T * 0.96 + 0.04 / size
        tables[name] = pd.DataFrame(chances, columns=cells)
        if rng.random() < 0.5:
            tables[name].index = list("ABCDEFGH"[:size])
            keys[name] = rng.choice(tables[name].index)
    hierarchy = binary.hierarchy
    bank = ItemBank.from_distributions(q + 0, tables, keys, items=names, hierarchy=hierarchy)
    return ItemBank.concat([bank, binary])


def divergence(p, q):
    return sum(a * mpmath.log(a / b) for a, b in zip(p, q, strict=True))


def index_of(name, table, weights, h):
    """Return an index from its definition. `table` is profiles by answers."""
    top, everyone = int(np.argmax(weights)), range(len(weights))
    mean, pairs = weights @ table, list(itertools.permutations(everyone, 2))
    if name == "gdi":
        return (weights @ (table - mean) ** 2).sum() / 2
    if name == "mi":
        after = (
            naive.entropy(weights * column / x) for column, x in zip(table.T, mean, strict=True)
        )
        return naive.entropy(weights) - sum(x * rest for x, rest in zip(mean, after, strict=True))
    if name == "gini":
        return (((weights[:, None] * table) ** 2).sum(axis=0) / mean).sum() - (weights**2).sum()
    if name in ("kl", "pwkl", "hkl"):
        factors = {"kl": weights * 0 + 1, "pwkl": weights, "hkl": weights / np.maximum(h[top], 1)}
        return sum(factors[name][c] * divergence(table[top], table[c]) for c in everyone)
    factors = weights if "pw" in name else weights * 0 + 1
    terms = {(u, v): factors[u] * factors[v] * divergence(table[u], table[v]) for u, v in pairs}
    if name == "mpwkl":
        return sum(terms.values())
    if name in ("acdi", "pwacdi"):
        return sum(terms[pair] for pair in pairs if h[pair] == 1) / 2 ** h.max()
    return sum(terms[pair] / h[pair] for pair in pairs) / sum(1 / h[pair] for pair in pairs)


def scores(bank, posterior, name):
    exact, profiles = np.vectorize(mpmath.mpf, otypes=[object]), naive.profile_matrix(bank)
    h = (profiles[:, None] != profiles).sum(axis=2).astype(object)
    with mpmath.workdps(70):
        weights = exact(posterior) / sum(exact(posterior))
        tables = [exact(bank.distribution(item).to_numpy().T) for item in bank.items]
        tables = [table / table.sum(axis=1, keepdims=True) for table in tables]
        return np.array([float(index_of(name, table, weights, h)) for table in tables])


def posterior(bank, answers):
    """Return the posterior after a mapping from item ID to score or option."""
    weights = bank.prior.copy()
    for item, answer in answers.items():
        weights *= bank.distribution(item).loc[answer].to_numpy()
    return weights / weights.sum()
