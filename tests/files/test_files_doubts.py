"""Where a file has two readings, the user chooses; what is left out is said."""

import pytest

import cdcat
from cdcat import CdcatError, CdcatWarning, read_bank, read_q, read_responses

TWICE = "who,I1,I2\na,1,1\nb,1,1\na,0,0\nb,1,0\n"
LCDM = "item,intercept,l1,l2,{}\n1,-1,2,,\n2,-1,,2,\n3,-2,1,1,2\n"
TIMED = "user,item,correct,time\na,I1,1,2026-03-14\na,I1,0,2026-03-04\n"


def values(responses):
    return responses.fillna(-1).to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "given", "message", "settling", "expected"),
    [
        (
            TWICE,
            {},
            "'who' may identify",
            {"columns": {"examinee": None}},
            [[1, 1], [1, 1], [0, 0], [1, 0]],
        ),
        (
            TWICE,
            {"attempt": "last"},
            "'who' may identify",
            {"columns": {"examinee": "who"}},
            [[0, 0], [1, 0]],
        ),
        (
            "I1,nr\n1,7\n0,7\n",
            {"attempt": "last", "items": ["I1"]},
            "column of IDs",
            {"columns": {"examinee": "nr"}},
            [[0]],
        ),
        (TIMED, {"attempt": "last"}, "different orders", {"columns": {"order": "time"}}, [[1]]),
        (TIMED, {"attempt": "last"}, "different orders", {"columns": {"order": None}}, [[0]]),
        (
            "id,I1\na,None\nb,All\n",
            {"key": {"I1": "all"}},
            "'None' is not",
            {"codes": {"none": 0}},
            [[0], [1]],
        ),
        (
            "id,I1\na,*\nb,B\n",
            {"key": {"I1": "b"}},
            r"'\*' is not",
            {"codes": {"*": None}},
            [[-1], [1]],
        ),
        (
            "id,I1,I2,class\nKEY,A,B,7b\na,A,C,7b\nb,C,B,7b\n",
            {"key": "KEY"},
            "'class', which may",
            {"items": ["I1", "I2"]},
            [[1, 0], [0, 1]],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:responses to 'class'")
def test_an_option_settles_the_responses(file, text, given, message, settling, expected):
    with pytest.raises(CdcatError, match=message):
        read_responses(file(text), **given)
    assert values(read_responses(file(text), **given, **settling)) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,item,correct\nann,I1,1\nAnn,I2,0\n", {}, "'ann', 'Ann' differ only in letter case"),
        ("id,alpha,beta\na,A,C\nb,A,A\n", {"key": {"alpha": "A"}}, "'beta' is left out"),
        ("id,I1\na,A\n", {"key": {"I1": "A", "I2": "B"}}, "the key of 'I2' is left out"),
    ],
)
def test_a_warning_says_what_may_be_a_mistake(file, text, options, message):
    with pytest.warns(CdcatWarning, match=message):
        read_responses(file(text), **options)


def test_ids_that_pandas_made_floats_match_their_items(file):
    assert values(read_responses(file("user,item,correct\na,2.0,1\na,1.0,0\n"), [1, 2])) == [[0, 1]]


@pytest.mark.parametrize("third", ["A", "a.", "a+b", "a b", "a and b"])
def test_a_skill_that_may_repeat_or_join_others_is_queried(file, third):
    path = file(f"item,skill\nI1,a\nI2,b\nI3,{third}\n")
    with pytest.raises(CdcatError, match="may be one skill or several"):
        read_q(path)
    assert read_q(path, attributes=["a", "b", third]).loc["I3"].tolist() == [0, 0, 1]


def test_named_attributes_take_every_spelling_of_a_skill(file):
    q = read_q(file("item,skill\nI1,add\nI2,ADD\nI3,b\n"), attributes=["add", "b"])
    assert q["add"].tolist() == [1, 1, 0]


def test_a_second_column_of_skills_is_not_lost(file):
    with pytest.raises(CdcatError, match="both name skills"):
        read_q(file("item,skill,Skill 2\nI1,add,\nI2,carry,add\n"))


@pytest.mark.parametrize("attributes", [None, ["l1", "l2"]])
def test_an_interaction_is_neither_an_attribute_nor_metadata(file, attributes):
    with pytest.raises(CdcatError, match="'l12' may be an interaction; call it 'l1:l2'"):
        read_bank(file(LCDM.format("l12")), attributes=attributes)
    for name in ("l1:l2", "L2 L1", "l1 x l2"):
        bank = read_bank(file(LCDM.format(name)), attributes=attributes)
        assert bank.probabilities("3")["11"] == pytest.approx(0.880797)  # log odds of 2


def test_numbers_with_two_kinds_of_mark_stay_text(file):
    q = read_q(file("item;add;seconds\nI1;1;12,5\nI2;1;1.200\n"))
    assert q.attrs["metadata"]["seconds"] == {"I1": "12,5", "I2": "1.200"}


def test_a_population_does_not_take_named_attributes_by_position(file):
    file("b,a,prob\n0,0,0.4\n1,0,0.2\n0,1,0.1\n1,1,0.3\n", "prior.csv")
    study = "banks.generator = 'random'\ndesigns.max_items = 2\n"
    study += "populations.distribution = 'prior.csv'"
    with pytest.raises(CdcatError, match="write profile strings"):
        cdcat.Study.from_toml(file(study, "study.toml"))
