"""The methods that have no kernel, against their literal definitions."""

import itertools
import json

import mpmath
import naive
import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import entropy, norm

import cdcat
from cdcat import Design, DesignError, EntropyThreshold
from cdcat.cli import main
from cdcat.exposure import Stratified
from cdcat.indices import Balanced, DualObjective, Staged

RNG = np.random.default_rng(0)
BANK = naive.mixed_bank(40, 4, seed=4).replace(
    metadata={"a": RNG.uniform(0.5, 2.5, 40).tolist(), "b": RNG.normal(size=40).tolist()}
)


def pair_sum(p, weights, h, only_neighbours):
    pairs = list(itertools.permutations(range(len(p)), 2))
    terms = {(u, v): weights[u] * weights[v] * naive.divergence(p[u], p[v]) for u, v in pairs}
    if only_neighbours:
        return sum(terms[pair] for pair in pairs if h[pair] == 1) / 2**4
    return sum(terms[pair] / h[pair] for pair in pairs) / sum(1 / h[pair] for pair in pairs)


def hkl(p, posterior, h):
    top = np.argmax(posterior)
    others = set(range(len(p))) - {top}
    return sum(posterior[c] * naive.divergence(p[top], p[c]) / h[top, c] for c in others)


def gini(p, posterior, h):
    joints = (posterior * p, posterior * (1 - p))
    return sum(sum(joint**2) / sum(joint) for joint in joints) - sum(posterior**2)


FORMULAS = {
    "hkl": hkl,
    "cdi": lambda p, posterior, h: pair_sum(p, [1] * len(p), h, False),
    "acdi": lambda p, posterior, h: pair_sum(p, [1] * len(p), h, True),
    "pwcdi": lambda p, posterior, h: pair_sum(p, posterior, h, False),
    "pwacdi": lambda p, posterior, h: pair_sum(p, posterior, h, True),
    "gini": gini,
}
CHECKS = [0.6301490, 0.6271158, 1.2542316, 0.0551862, 0.1254232, 0.1570513]


@pytest.mark.parametrize(("index", "expected"), list(zip(FORMULAS, CHECKS, strict=True)))
def test_a_worked_example(index, expected):
    bank = cdcat.ItemBank.dina([[1, 1]], 0.2, 0.1)
    assert cdcat.item_scores(bank, [0.1, 0.2, 0.3, 0.4], index)[0] == pytest.approx(
        expected, abs=5e-8
    )


@pytest.mark.parametrize("index", FORMULAS)
@pytest.mark.parametrize("doubt", [1, 1e-20])
@pytest.mark.parametrize("hierarchy", [None, [(0, 1), (3, 1)]])
def test_scores_equal_the_literal_formula(index, doubt, hierarchy):
    bank = naive.mixed_bank(6, 4, len(index), max_required=4, hierarchy=hierarchy)
    posterior = np.random.default_rng(1).dirichlet(np.ones(len(bank.profiles))) * doubt
    posterior[3] += 1 - doubt
    profiles, exact = naive.profile_matrix(bank), np.vectorize(mpmath.mpf, otypes=[object])
    h = (profiles[:, None] != profiles).sum(axis=2).astype(object)
    with mpmath.workdps(70):
        masses = exact(posterior) / sum(exact(posterior))
        expected = [float(FORMULAS[index](exact(p), masses, h)) for p in bank.success]
    np.testing.assert_allclose(cdcat.item_scores(bank, posterior, index), expected, rtol=1e-10)


@pytest.mark.parametrize("index", ["hkl", "gini", "gdi", "pwkl", "kl", "mi", "mpwkl"])
def test_formulas_need_no_table_of_items_by_profiles(monkeypatch, index):
    monkeypatch.setenv("CDCAT_BACKEND", "numpy")
    design = Design(index=index, max_items=6, exposure="brt")
    dense = cdcat.simulate(BANK.replace(), design, 30, seed=1)
    monkeypatch.setattr("cdcat._bank.levels.DENSE_CELLS", 0)
    monkeypatch.setattr("cdcat._bank.levels.CHEAP_CELLS", 0)
    monkeypatch.setattr("cdcat._bank.levels.WORK_CELLS", 1000)
    summed = cdcat.simulate(BANK.replace(), design, 30, seed=1)
    np.testing.assert_array_equal(dense.item_positions, summed.item_positions)


@pytest.mark.parametrize(("index", "n_attributes"), [("pwcdi", 12), ("acdi", 18)])
def test_pairs_past_the_limit_are_refused(index, n_attributes):
    bank = cdcat.generate.random_bank(60, n_attributes, seed=1)
    with pytest.raises(cdcat.LimitError, match="pairs"):
        cdcat.simulate(bank, Design(index=index, max_items=2), 1)


def assert_picks_the_best(design, scores_of):
    """Check each step against `scores_of(step, items, answers, posterior)`."""
    result = cdcat.simulate(BANK, design, 4, seed=1)
    for row in range(4):
        for step, item, before, posterior in naive.steps(result, row):
            scores = scores_of(step, before, result.answers[row, :step], posterior)
            assert scores[item] >= np.delete(scores, before).max() * (1 - 1e-7)
    return result


def variance(posterior):
    return (BANK.success - (BANK.success @ posterior)[:, None]) ** 2 @ posterior


def test_staged_changes_the_index_at_its_steps():
    def least(bank, posterior):
        return 1 - variance(posterior)

    assert_picks_the_best(
        Design(index=Staged({0: "gdi", 2: least, 4: "gdi"}), max_items=6),
        lambda step, _, __, posterior: (
            least(0, posterior) if step in (2, 3) else variance(posterior)
        ),
    )


@pytest.mark.parametrize("minima", [[3, 3, 3, 3], [4, 0, 1, 0]])
def test_balanced_weighs_items_by_their_attributes_shortfalls(minima):
    def balanced(step, items, answers, posterior):
        given = BANK.q[items].sum(axis=0)
        shares = [max(0, 1 - b / B) if B else 0 for b, B in zip(given, minima, strict=True)]
        weighted = variance(posterior) * np.prod(np.array(shares) ** BANK.q, axis=1)
        return weighted if np.delete(weighted, items).any() else variance(posterior)

    minimum = dict(zip(BANK.attributes, minima, strict=True))
    assert_picks_the_best(Design(index=Balanced("gdi", minimum), max_items=14), balanced)


def test_stratified_takes_the_best_item_of_each_stratum_in_turn():
    strata = np.argsort(np.argsort(BANK.success[:, -1] - BANK.success[:, 0])) // 10
    assert_picks_the_best(
        Design(exposure=Stratified(4), max_items=8),
        lambda step, _, __, posterior: variance(posterior) * (strata == step // 2),
    )


def test_the_dual_objective_multiplies_by_information_on_ability_and_reports_it():
    a, b = (np.array(BANK.metadata[column]) for column in "ab")
    nodes, weights = np.polynomial.legendre.leggauss(40)

    def ability(items, answers):
        def moment(power):
            def density(theta):
                logits = a[items] * (theta - b[items]) * (2.0 * answers - 1)
                return theta**power * norm.pdf(theta) * expit(logits).prod()

            return quad(density, -9, 9)[0]

        total, first, second = map(moment, range(3))
        return first / total, (second / total - (first / total) ** 2) ** 0.5

    def product(step, items, answers, posterior):
        theta, radius = ability(items, answers)[0], 3 / max(step, 1) ** 0.5
        p, q = expit(a * (theta - b)), expit(a * (theta + radius * nodes[:, None] - b))
        divergence = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
        return variance(posterior) * (weights @ divergence) * radius

    design = Design(index=DualObjective("gdi"), max_items=4)
    result = assert_picks_the_best(design, product)
    none = np.zeros(0, dtype=int)
    first = cdcat.item_scores(BANK, BANK.prior, design.index)
    np.testing.assert_allclose(first, product(0, none, none, BANK.prior), rtol=1e-7)

    expected = ability(result.item_positions[0], result.answers[0])
    np.testing.assert_allclose(result.to_frame().loc[0, ["theta", "theta_se"]].tolist(), expected)
    session = cdcat.Session(BANK, design, seed=1, examinee=0)
    for answer in result.answers[0]:
        session.answer(session.next_item(), bool(answer))
    np.testing.assert_allclose([*session.diagnosis().measures.values()], expected)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (lambda: DualObjective(discrimination="slope"), "no metadata column 'slope'"),
        (lambda: DualObjective(discrimination="b"), "must hold 2PL parameters"),
        (lambda: Balanced(minimum={"A9": 1}), "no attribute 'A9'"),
        (lambda: Staged({1: "gdi"}), "step 0"),
        (lambda: "staged", "Staged needs stages"),
    ],
)
def test_an_index_that_cannot_serve_is_refused(index, message):
    with pytest.raises(DesignError, match=message):
        cdcat.Session(BANK, Design(index=index(), max_items=3))


def test_the_entropy_rule_stops_at_the_first_step_below_its_threshold():
    result = cdcat.simulate(BANK, Design(max_items=40, stop=EntropyThreshold(0.5)), 20, seed=1)
    is_below = entropy(result.posteriors(), axis=1) <= 0.5
    assert is_below.sum() > 10
    np.testing.assert_array_equal(result.stop_reasons == "threshold", is_below)
    for row in range(20):
        assert all(entropy(posterior) > 0.5 for *_, posterior in naive.steps(result, row))


@pytest.mark.parametrize(
    ("index", "toml", "text"),
    [
        *((name, f'"{name}"', name) for name in FORMULAS),
        (
            Staged({0: "mi", 2: "pwkl"}),
            '{name = "staged", stages = {0 = "mi", 2 = "pwkl"}}',
            "staged:0=mi:2=pwkl",
        ),
        (
            Balanced("hkl", 2),
            '{name = "balanced", index = "hkl", minimum = 2}',
            "balanced:index=hkl:minimum=2",
        ),
        (DualObjective("pwacdi"), '{name = "dual", index = "pwacdi"}', "dual:index=pwacdi"),
    ],
)
def test_toml_and_the_command_line_give_the_same_design(index, toml, text, tmp_path, capsys):
    design = Design(index=index, max_items=6, exposure=Stratified(2), stop=EntropyThreshold(0.9))
    assert Design.from_dict(json.loads(json.dumps(design.to_dict()))) == design
    bank, file = tmp_path / "bank.json", tmp_path / "design.toml"
    cdcat.write_bank(BANK, bank)
    file.write_text(
        f'index = {toml}\nexposure = {{method = "stratified", strata = 2}}\n'
        'stop = {rule = "entropy", threshold = 0.9}'
    )
    expected = cdcat.simulate(BANK, design, 20, seed=1).summary()
    common = ["simulate", str(bank), *["--max-items", "6", "--examinees", "20", "--seed", "1"]]
    flags = ["--index", text, "--exposure", "stratified:strata=2", "--entropy-threshold", "0.9"]
    for options in (["--design", str(file)], flags):
        assert main([*common, *options, "--json"]) == 0
        [row] = json.loads(capsys.readouterr().out)["results"]
        assert row["options"] == design.to_dict()
        assert (row["chi2"], row["mean_length"]) == (expected["chi2"], expected["mean_length"])


@pytest.mark.parametrize("combined", [DualObjective, lambda index: Balanced(index, 3)])
def test_an_index_below_zero_is_lifted_before_it_is_multiplied(combined):
    def from_zero(bank, posterior):
        return variance(posterior) - variance(posterior).min()

    runs = [
        cdcat.simulate(BANK, Design(index=combined(index), max_items=6), 20, seed=1).item_positions
        for index in (from_zero, lambda bank, posterior: variance(posterior) - 5)
    ]
    np.testing.assert_array_equal(*runs)
