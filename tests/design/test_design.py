import json
import pickle

import pytest

from cdcat import AttributeThreshold, Design, DesignError, ProfileThreshold, exposure
from cdcat.constraints import AttributeMinimum, ContentRange, Enemies


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "index": "pwkl",
            "stop": ProfileThreshold(0.8, 0.1),
            "start": ["a", 2],
            "estimator": "eap",
        },
        {"stop": AttributeThreshold(0.9), "min_items": 3, "exposure": exposure.Priced(0.1)},
        {
            "constraints": [
                AttributeMinimum({"x": 1}),
                ContentRange("area", 0, {"b": 2}),
                Enemies([1, 2]),
            ]
        },
        *({"exposure": name, "max_exposure": 0.3} for name in exposure.METHODS),
    ],
)
def test_a_design_survives_json_and_pickle(options):
    design = Design(max_items=9, **options)
    for copy in (
        Design.from_dict(json.loads(json.dumps(design.to_dict()))),
        pickle.loads(pickle.dumps(design)),
    ):
        assert copy == design
        assert hash(copy) == hash(design)


def test_an_own_index_must_be_passed_again():
    data = Design(index=max, max_items=9).to_dict()
    assert Design.from_dict(data, index=max).index is max
    with pytest.raises(DesignError, match="your own index 'max'"):
        Design.from_dict(data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": "gid"}, "did you mean 'gdi'"),
        ({"index": lambda posterior: 0}, r"must take \(bank, posterior\)"),
        ({"max_items": 2.5}, "max_items must be a whole number"),
        ({"max_items": True}, "max_items must be a whole number"),
        ({"min_items": 10}, "above max_items"),
        ({"stop": 0.9}, "stop must be"),
        ({"stop": {"threshold": 95}}, "threshold must be a number"),
        ({"stop": {"rule": "attribute", "threshold": 0.4}}, "threshold must be a number"),
        ({"start": "item1"}, "IDs go in a list"),
        ({"start": ["a", "a"]}, "duplicate"),
        ({"start": list(range(10))}, "more than max_items"),
        ({"exposure": "rp"}, "needs max_exposure"),
        ({"exposure": "brtt"}, "did you mean 'brt'"),
        ({"exposure": {"method": "rt", "beta": -1}}, "beta"),
        ({"exposure": {"method": "priced", "overlaps": 0.1}}, "did you mean 'overlap'"),
        ({"max_exposure": 20}, "max_exposure must be a number"),
        ({"constraints": ["content"]}, "cdcat.constraints"),
        ({"estimator": "mean"}, "estimator"),
        ({"max_item": 3}, "did you mean 'max_items'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(DesignError, match=message):
        Design.from_dict({"max_items": 9} | options)
