import naive
import numpy as np
import pytest

import cdcat
from cdcat import Design, ProfileThreshold
from cdcat.generate import kaplan_examinees, random_responses

BANK = naive.mixed_bank(60, 4)
DESIGN = Design(max_items=12, stop=ProfileThreshold(0.8), start="random")


def test_weighted_accuracy_and_length():
    profiles, weights = kaplan_examinees(40, 4)
    result = cdcat.simulate(BANK, DESIGN, profiles, seed=1, weights=weights)
    right = result.estimates == profiles
    shares = np.array([1, 4, 6, 4, 1]) / 16
    per_profile = right.all(axis=1).reshape(5, 40).mean(axis=1)
    mean_length = shares @ result.lengths.reshape(5, 40).mean(axis=1)
    summary = result.summary()
    assert summary["pccr"] == pytest.approx(shares @ per_profile)
    assert summary["accr"] == pytest.approx(shares @ right.reshape(5, -1).mean(axis=1))
    assert summary["mean_length"] == pytest.approx(mean_length)
    variance = shares @ ((result.lengths - mean_length) ** 2).reshape(5, 40).mean(axis=1)
    assert summary["cv_length"] == pytest.approx(variance**0.5 / mean_length)
    np.testing.assert_allclose(result.accuracy_by_profile()["pccr"], per_profile)
    np.testing.assert_allclose(
        result.accuracy_by_attribute(), shares @ right.reshape(5, 40, 4).mean(axis=1)
    )


@pytest.mark.parametrize("estimator", ["map", "eap"])
def test_accuracy_by_length_equals_that_of_shorter_tests(estimator):
    design = DESIGN.replace(estimator=estimator)
    curve = cdcat.simulate(BANK, design, 300, seed=1).accuracy_by_length()
    for length in (1, 4, 9, 12):
        summary = cdcat.simulate(BANK, design.replace(max_items=length), 300, seed=1).summary()
        assert curve.loc[length].tolist() == pytest.approx([summary["pccr"], summary["accr"]])


def test_frames_agree_with_the_arrays():
    result = cdcat.simulate(BANK, DESIGN, 30, seed=1)
    frame, length = result.to_frame(), result.lengths[7]
    assert frame.loc[7, "profile"] == "".join(map(str, result.estimates[7]))
    assert frame["correct"].mean() == result.summary()["pccr"]
    given = result.responses().loc[7].dropna()
    steps = zip(result.item_positions[7, :length], result.answers[7, :length], strict=True)
    assert given.to_dict() == {BANK.items[item]: answer for item, answer in steps}
    history = [posterior @ naive.profile_matrix(BANK) for *_, posterior in naive.steps(result, 7)]
    np.testing.assert_allclose(result.mastery_history(7), [*history, result.mastery[7]])


def test_a_replay_keeps_examinee_ids_and_claims_no_accuracy():
    responses = random_responses(BANK, 3, seed=1).set_axis(["x", "y", "z"])
    result = cdcat.replay(BANK, DESIGN, responses)
    assert result.to_frame().index.tolist() == ["x", "y", "z"]
    assert result.truth is None
    assert "pccr" not in result.summary()
    with pytest.raises(cdcat.DataError, match="truth="):
        result.accuracy_by_length()
