"""Calibration of partial-credit and multiple-choice items, against the models' own formulas."""

import numpy as np
import pandas as pd
import pytest
from mixed_pilot import (
    ATTRIBUTES,
    BINARY,
    OPTIONS,
    PROFILES,
    STEPS,
    group_of,
    has,
    likelihoods,
    mixed_q,
    pilot,
    reduced,
    score_chances,
    tables_of,
    true_tables,
)
from pilots import answers_to, make_bank, q_of

from cdcat import BankError, CdcatError, CdcatWarning, DataError, ItemBank, LimitError, calibrate

Q = mixed_q()
PLAIN = {"monotone": False, "method": "ml", "starts": 0}


@pytest.fixture(scope="module")
def responses():
    return pilot(1500, missing=0.2)


@pytest.fixture(scope="module")
def fit(responses):
    return calibrate(responses, Q, tolerance=1e-9, **PLAIN)


def log_likelihood(bank, responses):
    return np.log(likelihoods(tables_of(bank), responses) @ bank.prior).sum()


def test_a_large_pilot_recovers_every_kind_of_item():
    bank = calibrate(pilot(40_000, missing=0.1), Q).bank
    assert bank.models == ("gdina",) * 6 + ("sequential",) * 4 + ("mcdina",) * 3
    for item, table in true_tables().items():
        assert list(bank.distribution(item).index) == list(table.index)
        np.testing.assert_allclose(bank.distribution(item), table, atol=0.025)
    np.testing.assert_allclose(bank.prior, 1 / 8, atol=0.01)


def test_the_likelihood_and_the_diagnoses_are_those_of_the_bank(fit, responses):
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.bank, responses), abs=1e-6)
    assert fit.n_parameters == 18 + 22 + (12 + 12 + 4) + 7
    joint = likelihoods(tables_of(fit.bank), responses) * fit.bank.prior
    posterior = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(fit.mastery, posterior @ [list(map(int, own)) for own in PROFILES])
    assert fit.accuracy.profile == pytest.approx(posterior.max(axis=1).mean())
    assert fit.diagnoses.n_answered.tolist() == responses.count(axis=1).tolist()


def test_evidence_counts_the_steps_that_were_tried(responses):
    last = pd.DataFrame([{"S1": 0}, {"S1": 1}, {"S1": 2}, {"M1": "A"}, {"M1": "B"}])
    found = calibrate(pd.concat([responses, last], ignore_index=True), Q, starts=0).diagnoses[-5:]
    assert found.right_A1.tolist() == [0, 1, 1, 0, 1]
    assert found.answered_A2.tolist() == [0, 1, 1, 1, 1]
    assert found.right_A2.tolist() == [0, 0, 1, 0, 1]


def tables_from(values):
    """Return the items' tables from probabilities by item, step or option, and profile."""
    tables = {}
    for item, vectors in ({item: [own] for item, own in BINARY.items()} | STEPS).items():
        steps = list(enumerate(vectors, 1))
        columns = {
            profile: score_chances([values[item, n, reduced(profile, own)] for n, own in steps])
            for profile in PROFILES
        }
        tables[item] = pd.DataFrame(columns)
    for item, (vectors, _) in OPTIONS.items():
        options, columns = "ABCD"[: len(vectors)], {}
        for profile in PROFILES:
            group = reduced(group_of(profile, vectors), max(vectors, key=lambda v: v.count("1")))
            others = [values[item, option, group] for option in options[1:]]
            columns[profile] = [1 - sum(others), *others]
        tables[item] = pd.DataFrame(columns, list(options))
    return tables


@pytest.fixture(scope="module")
def gradients(fit, responses):
    """Return each examinee's numerical gradient by each free probability, and by the prior."""
    values = {key: row.probability for key, row in keyed(fit.parameters()).items() if key[1] != "A"}
    by_profile = likelihoods(tables_from(values), responses)
    totals, columns = by_profile @ fit.bank.prior, {}
    for key, value in values.items():  # the likelihood is linear in each
        moved = likelihoods(tables_from(values | {key: value + 0.01}), responses) @ fit.bank.prior
        columns[key] = (moved - totals) / 0.01 / totals
    return columns, (by_profile[:, 1:] - by_profile[:, :1]) / totals[:, None]


def keyed(parameters):
    steps = parameters.step.fillna(1).astype(object)
    parts = parameters.option.astype(object).where(parameters.option.notna(), steps)
    pairs = zip(parameters.itertuples(), parts, strict=True)
    return {(row.Index[0], part, row.Index[1]): row for row, part in pairs}


def test_the_estimates_are_a_maximum_of_the_naive_likelihood(gradients):
    columns, by_prior = gradients
    assert abs(np.column_stack([*columns.values(), by_prior]).sum(axis=0)).max() < 0.01


@pytest.mark.parametrize("information", ["complete", "items", "itemwise"])
def test_standard_errors_are_those_of_the_naive_likelihood(fit, gradients, information):
    columns, by_prior = gradients
    scores = np.column_stack(
        [*columns.values(), *(by_prior.T if information == "complete" else ())]
    )
    matrix, keys = scores.T @ scores, list(columns)
    if information == "itemwise":
        matrix *= [[one[0] == other[0] for one in keys] for other in keys]
    covariance = np.linalg.inv(matrix)
    for (item, part, profile), row in keyed(fit.parameters(information)).items():
        parts = "BCD" if part == "A" else [part]  # option A has what the others leave
        own = [keys.index(key) for key in ((item, one, profile) for one in parts) if key in columns]
        expected = np.sqrt(covariance[np.ix_(own, own)].sum())
        assert row.standard_error == pytest.approx(expected, rel=1e-4)


def test_default_standard_errors_match_the_spread_over_pilots():
    tables = [calibrate(pilot(1000, seed), Q, starts=0).parameters() for seed in range(40)]
    spread = np.std([table.probability for table in tables], axis=0, ddof=1)
    ratios = np.mean([table.standard_error for table in tables], axis=0) / spread
    for kind in (tables[0].step.notna(), tables[0].option.notna()):
        assert 0.9 < np.median(ratios[kind]) < 1.2


def test_parameters_count_those_who_tried_each_step(fit, responses):
    counts = fit.parameters().loc["S2"].groupby("step").answers.first()
    assert counts.tolist() == [(score <= responses.S2).sum() for score in range(3)]
    assert set(fit.parameters().loc["M1"].answers) == {responses.M1.count()}


def test_srmsr_correlates_scores_and_keys(fit, responses):
    scores, means, squares = responses.copy(), [], []
    for item, table in tables_of(fit.bank).items():
        points = table.index == OPTIONS[item][1] if item in OPTIONS else table.index
        points = pd.Series(points, table.index, dtype=float)
        scores[item] = responses[item].map(points)
        means.append(points @ table)
        squares.append(points**2 @ table @ fit.bank.prior)
    overall = np.array(means) @ fit.bank.prior
    covariance = np.cov(means, aweights=fit.bank.prior, bias=True)
    spread = np.sqrt(squares - overall**2)
    gaps = scores.corr().to_numpy() - covariance / np.outer(spread, spread)
    assert fit.srmsr == pytest.approx(np.sqrt(np.mean(gaps[np.triu_indices(13, 1)] ** 2)))


def test_shrinkage_adds_one_choice_of_each_option_to_each_group():
    responses = pilot(80)
    bank = calibrate(responses, Q, monotone=False, tolerance=1e-11, starts=0).bank
    joint = likelihoods(tables_of(bank), responses) * bank.prior
    posterior = pd.DataFrame(joint / joint.sum(axis=1, keepdims=True), columns=PROFILES)
    for item, (vectors, _) in OPTIONS.items():
        groups = [group_of(profile, vectors) for profile in PROFILES]
        counts = posterior.groupby(responses[item]).sum().T.groupby(groups).transform("sum").T + 1
        np.testing.assert_allclose(bank.distribution(item), counts / counts.sum(), atol=1e-5)


def test_two_options_are_a_dina_item():
    bank = make_bank("dina")
    right = answers_to(bank, 300, missing=0.1)
    right["item1"] = 1 - right["item1"]  # so that monotonicity binds
    keys, others = (
        q_of(bank).assign(option="yes", key=1),
        (0 * q_of(bank)).assign(option="no", key=0),
    )
    chosen = right.map({1: "Yes", 0: "NO"}.get)
    one = calibrate(chosen, pd.concat([keys, others]), "MC-DINA", tolerance=1e-9)
    other = calibrate(right, q_of(bank), "dina", tolerance=1e-9)
    np.testing.assert_allclose(one.bank.success, other.bank.success, atol=1e-5)
    errors = one.parameters().query("option == 'yes'").standard_error
    np.testing.assert_allclose(errors, other.parameters().standard_error, atol=1e-5)
    assert one.summary() == pytest.approx(other.summary(), abs=1e-3)


def test_monotonicity_flattens_a_wrong_key_and_a_reversed_step(responses):
    changed = responses.assign(M1=responses.M1.replace({"A": "B", "B": "A"}))
    changed["S1"] = responses.S1.replace({1: 2, 2: 1})
    free, bound = (calibrate(changed, Q, monotone=flag, starts=0).bank for flag in (False, True))
    assert free.probabilities("M1")["11"] < free.probabilities("M1")["10"] - 0.5
    assert bound.probabilities("M1")["11"] == max(bound.probabilities("M1").values())
    assert free.probabilities("S1")["11"] < free.probabilities("S1")["10"] - 0.4
    assert bound.probabilities("S1")["11"] >= bound.probabilities("S1")["10"]
    # Those who know half may still choose the key less often than those who guess.
    assert bound.probabilities("M2")["011"] < bound.probabilities("M2")["000"] - 0.1


def test_a_hierarchy_leaves_out_the_groups_that_it_rules_out():
    permitted = [profile for profile in PROFILES if not profile.startswith("01")]
    responses = pilot(6000, profiles=permitted)
    fit = calibrate(responses, Q, hierarchy=[("A1", "A2")], starts=0)
    assert fit.parameters().loc["M1"].index.unique().tolist() == ["00", "10", "11"]
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.bank, responses), abs=1e-6)
    for item, table in true_tables().items():
        np.testing.assert_allclose(fit.bank.distribution(item), table[permitted], atol=0.06)


def test_an_option_that_nobody_chose_keeps_a_small_chance(responses):
    unchosen = responses.assign(M1=responses.M1.replace({"A": "D", "C": "D"}))
    fit = calibrate(unchosen, Q, **PLAIN)
    chances = fit.bank.distribution("M1").loc[["A", "C"]].to_numpy()
    assert 0 < chances.min() <= chances.max() < 1e-3
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.bank, unchosen), abs=1e-6)


def models(**own):
    return dict.fromkeys([*BINARY, *STEPS], "dina") | dict.fromkeys(OPTIONS, "mcdina") | own


def models_of(fit, item):
    return fit.parameters().loc[item].groupby("step").model.first().tolist()


def test_models_go_by_item_or_by_step(responses):
    fit = calibrate(responses, Q, models(S2="llm", S3=["acdm", "dino"]), starts=0)
    assert [models_of(fit, item) for item in ("S1", "S2", "S3")] == [
        ["dina"] * 2,
        ["llm"] * 3,
        ["acdm", "dino"],
    ]
    passing = 1 - fit.bank.distribution("S3").loc[0]
    assert passing["011"] - passing["010"] == pytest.approx(passing["001"] - passing["000"])
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.bank, responses), abs=1e-6)


def test_auto_chooses_a_model_for_each_step():
    responses = pilot(4000)
    fit = calibrate(responses, Q, "auto", starts=0)
    assert models_of(fit, "S2") == ["gdina", "dina", "gdina"]
    assert models_of(fit, "S3") == ["acdm", "gdina"]
    chosen = fit.model_tests().query("chosen and step > 0").step
    assert chosen.to_dict() == {("S2", "dina"): 2, ("S3", "acdm"): 1}
    partly = calibrate(responses, Q, models(S2="gdina", S3="auto"), starts=0)
    assert (models_of(partly, "S2")[1], models_of(partly, "S3")[0]) == ("gdina", "acdm")


@pytest.mark.parametrize("listed", [False, True])
def test_fixed_items_of_every_kind_stay_as_they_are(fit, responses, listed):
    tables = true_tables()
    tables["S4"]["000"] = tables["S4"]["100"] = [1.0, 0, 0]  # its later steps cannot be reached
    q = q_of(fit.bank).loc[["S4", "M2"]]
    as_tables = ItemBank.from_distributions(
        q, {item: tables[item] for item in q.index}, {"M2": "A"}
    )
    old = ItemBank.concat([fit.bank.subset(["B1", "S2", "M1"]).replace(prior=None), as_tables])
    assert old.models == ("gdina", "sequential", "mcdina", "table", "table")
    joined = calibrate(responses, Q if listed else Q[~Q.item.isin(old.items)], fixed=old, starts=0)
    assert joined.bank.subset(old.items).replace(prior=None) == old
    assert set(joined.parameters().index.unique("item")) == set(responses) - set(old.items)
    assert joined.log_likelihood == pytest.approx(log_likelihood(joined.bank, responses), abs=1e-4)


def test_a_step_that_nobody_tried_says_nothing_about_its_attribute(fit):
    old = fit.bank.subset(["B1", "B2", "S4"])
    responses = pilot(300)[["B1", "B2", "B4"]].assign(S4=0)
    with pytest.warns(CdcatWarning, match="nobody has the top score of 'S4'"):
        joined = calibrate(responses, [[1, 1, 0]], fixed=old, starts=0).bank
    odds = [bank.prior[1::2] / bank.prior[::2] for bank in (old, joined)]
    np.testing.assert_allclose(*odds)


@pytest.fixture(scope="module")
def shared():
    """Return answers to items whose steps share a q-vector, q by item, and q by step."""
    vectors = BINARY | {"B7": "100"}
    tables = {
        item: pd.DataFrame({own: score_chances([0.2 + 0.6 * has(own, v)] * 2) for own in PROFILES})
        for item, v in vectors.items()
    }
    q = pd.DataFrame([list(map(int, own)) for own in vectors.values()], list(vectors), ATTRIBUTES)
    return pilot(400, tables=tables), q, pd.concat([q.assign(step=1), q.assign(step=2)])


def test_max_scores_repeats_a_q_vector_for_each_step(shared):
    responses, q, by_step = shared
    expected = calibrate(responses, by_step, starts=0).bank
    for max_scores in (2, dict.fromkeys(q.index, 2), pd.Series(2, q.index)):
        for given in (q, q.to_numpy()):
            assert calibrate(responses, given, max_scores=max_scores, starts=0).bank == expected
    unlabelled = calibrate(responses.to_numpy(), q.to_numpy(), max_scores=2, starts=0).bank
    np.testing.assert_array_equal(unlabelled.chances, expected.chances)


def test_one_max_score_leaves_fixed_items_alone(shared):
    responses, q, _ = shared
    responses = responses.assign(B1=responses.B1 // 2)
    old = ItemBank.dina(q[:1], 0.04, 0.36)
    for given in (q, q[1:], q[1:].to_numpy()):
        bank = calibrate(responses, given, fixed=old, max_scores=2, starts=0).bank
        assert bank.n_answers.tolist() == [2] + [3] * 6


def test_a_log_gives_the_fit_of_the_table_and_q_its_metadata(fit, responses, tmp_path):
    log = responses.rename_axis("examinee").melt(
        var_name="item", value_name="answer", ignore_index=False
    )
    log.dropna().sample(frac=1, random_state=1).to_csv(tmp_path / "log.csv")
    Q.assign(topic="on " + Q.item).to_csv(tmp_path / "q.csv", index=False)
    bank = calibrate(tmp_path / "log.csv", tmp_path / "q.csv", tolerance=1e-9, **PLAIN).bank
    np.testing.assert_allclose(bank.chances, fit.bank.chances, atol=1e-6)
    assert bank.metadata == {"topic": tuple(f"on {item}" for item in bank.items)}


@pytest.mark.parametrize(
    ("cells", "options", "error", "message"),
    [
        ({"B1": 2}, {}, DataError, "item 'B1': '2' is not a response"),
        ({"S1": 3}, {}, DataError, "item 'S1'.* a score from 0 to 2"),
        ({"S1": True}, {}, DataError, "item 'S1'.* a score from 0 to 2"),
        ({"M3": "D"}, {}, DataError, "item 'M3'.* one of 'A', 'B', 'C'"),
        ({"M1": 1}, {}, DataError, "item 'M1'.* one of 'A'"),
        ({"S2": 1}, {}, DataError, "more than 1 on item 'S2', so nobody tried its step 3"),
        ({"M1": None}, {}, DataError, "nobody answered item 'M1'"),
        ({}, {"model": models(M1="dina")}, BankError, "'M1' has options"),
        ({}, {"model": "mcdina"}, BankError, "model of item 'B1'"),
        ({}, {"model": models(S2=["dina"] * 2)}, BankError, "must list its 3 step"),
        ({}, {"max_scores": {"S1": 3}}, BankError, "by q its answer is a score from 0 to 2"),
        ({}, {"max_scores": {"M1": 3}}, BankError, "by q its answer is one of"),
        ({}, {"max_scores": {"B9": 3}}, BankError, "'B9', which q lacks"),
        ({}, {"max_scores": [2, 3]}, BankError, "max_scores must be"),
        ({}, {"max_scores": 10**9}, CdcatError, "max_scores must be"),
        ({}, {"max_scores": {"B1": 1.5}}, CdcatError, "max_scores of item 'B1'"),
    ],
)
@pytest.mark.filterwarnings("ignore:nobody has the top score")
def test_bad_input_is_refused(responses, cells, options, error, message):
    with pytest.raises(error, match=message):
        calibrate(responses.assign(**cells), Q, **options)


def test_q_must_agree_with_the_fixed_bank(fit, responses):
    swapped = Q.assign(step=Q.step.mask(Q.item == "S1", 3 - Q.step))
    with pytest.raises(BankError, match="'S1' has other steps or options"):
        calibrate(responses, swapped, fixed=fit.bank)
    with pytest.raises(BankError, match="'S1' has other steps or options"):
        calibrate(responses, Q, fixed=fit.bank.right_or_wrong())


def test_steps_count_towards_the_limit():
    with pytest.raises(LimitError, match="with 620 steps or distractors"):
        calibrate(np.zeros((2, 20)), np.eye(15)[np.arange(20) % 15], max_scores=31)
