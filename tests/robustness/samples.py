"""A valid call of everything public, from which the tests of odd input start.

To cover a new callable, add a line to `CALLS` under the shortest name that reaches it from `cdcat`.
Give its required arguments, its `**options`, and any optional argument that is a container, so that
odd values are planted inside it. Its other arguments come from its signature. Options that
exclude each other take a list of calls. A method also needs an instance in `INSTANCES`, and a new
kind of object can be put to work in `use`.
"""

from functools import cache
from pathlib import Path

import pandas as pd

import cdcat
from cdcat import Design, ItemBank, constraints, exposure, plots
from cdcat.study import Population, Section

ITEMS, ATTRIBUTES = [f"I{number}" for number in range(6)], ["A1", "A2"]
Q = [[1, 0], [0, 1], [1, 1]] * 2
PRIOR = {"00": 0.4, "01": 0.0, "10": 0.2, "11": 0.4}
METADATA = {"content": list("aabbcc"), "text": list("uvwxyz"), "key": list("123456")}
METADATA |= {"a": [1.0] * 6, "b": [0.5] * 6}
BANK = ItemBank.dina(Q, 0.1, 0.1, items=ITEMS, metadata=METADATA)
DESIGN = Design(max_items=3)
Q_FRAME = pd.DataFrame(Q, pd.Index(ITEMS, name="item"), ATTRIBUTES)
PROFILES = [[0, 0], [0, 1], [1, 0], [1, 1]] * 3
RESPONSES = cdcat.generate.random_responses(BANK, PROFILES, seed=1)
LOG = RESPONSES.melt(var_name="item", value_name="answer", ignore_index=False).reset_index()
RESULT = cdcat.simulate(BANK, DESIGN, 12, seed=1)
GRID = {"banks": [BANK], "designs": {"short": DESIGN, "long": Design(max_items=4)}}
STUDY = cdcat.Study(**GRID, populations=5, replications=2)
SECTION = Section("Title", table=Q_FRAME)
HIERARCHY = [("A1", "A2")]
CORRELATION = pd.DataFrame([[1, 0.5], [0.5, 1]], ATTRIBUTES, ATTRIBUTES)
BANK_OPTIONS = {
    "items": ITEMS,
    "attributes": ATTRIBUTES,
    "prior": PRIOR,
    "hierarchy": HIERARCHY,
    "metadata": METADATA,
}
BACKGROUND = {"prior": PRIOR, "answers": {"I0": 1}, "exclude": ["I1"]}
PILOT = {"pilot_items": ["new"], "pilot_rate": 0.1}
LEVELS = [[0.1, 0.9], {"0": 0.1, "1": 0.9}, [0.1, 0.2, 0.3, 0.9]] * 2
TABLE = pd.DataFrame({"0": [0.2, 0.4, 0.4], "1": [0.8, 0.1, 0.1]}, list("ABC"))
STEPS = pd.DataFrame({"step": [1, 2], "A1": [1, 0], "A2": [0, 1]}, ["I0"] * 2)
OPTIONS = pd.DataFrame({"option": list("ABC"), "key": [1, 0, 0], "A1": [1, 0, 0]}, ["I0"] * 3)
EFFECTS = [[0.3, 0.3]] * 6
PAPER = {"banks": 1, "examinees": 60}
RUN = {"workers": 1, "progress": False}
FULL_DESIGN = {
    "max_items": 4,
    "start": ["I0"],
    "stop": cdcat.ProfileThreshold(0.9),
    "exposure": exposure.Randomesque(2),
    "constraints": [constraints.Enemies(["I1", "I2"]), constraints.AttributeMinimum({"A1": 1})],
}


def write_sample_files():
    """Put the files that the samples name into the current folder."""
    cdcat.write_bank(BANK, "bank.json")
    cdcat.files.write_csv(BANK.to_frame(), "bank.csv")
    cdcat.files.write_csv(Q_FRAME, "q.csv")
    cdcat.files.write_csv(RESPONSES, "responses.csv")
    cdcat.files.write_csv(pd.DataFrame({"guess": [0.1] * 6, "slip": 0.1}), "rates.csv")
    Path("prior.csv").write_text("profile,probability\n0,0.5\n1,0.5\n")
    Path("study.toml").write_text(
        'replications = 1\ndetails = []\n[[banks]]\nfile = "bank.json"\n'
        "[[populations]]\nexaminees = 5\n[[designs]]\nmax_items = 2\n"
    )
    study_result().save("saved")


@cache
def study_result():
    return STUDY.run(**RUN)


@cache
def calibration():
    return cdcat.calibrate(RESPONSES, Q, starts=0)


def session():
    """Return a test in which item I0 is pending."""
    test = cdcat.Session(BANK, DESIGN.replace(start=["I0"]), seed=1)
    test.next_item()
    return test


def exam(store):
    """Return a new exam in which item I0 is pending for Ada."""
    made = store.exam(f"exam {len(store.exams())}", BANK, DESIGN.replace(start=["I0"]))
    made.next_item("Ada")
    return made


# For each class with methods, a function of an open store that returns an instance.
INSTANCES = {
    "ItemBank": lambda _: BANK,
    "Design": lambda _: DESIGN,
    "Result": lambda _: RESULT,
    "Session": lambda _: session(),
    "Store": lambda store: store,
    "Exam": exam,
    "Study": lambda _: STUDY,
    "calibration.Calibration": lambda _: calibration(),
    "papers.Reproduction": lambda _: cdcat.papers.Reproduction("Title", {"q": SECTION}, {}),
    "study.Grid": lambda _: cdcat.study.vary(DESIGN, max_items=[2, 3]),
    "study.Population": lambda _: Population(5, correlation=0.5),
    "study.StudyResult": lambda _: study_result(),
}

CALLS = {
    "ItemBank.dina": {"q": Q, "guess": [0.1] * 6, "slip": 0.1, **BANK_OPTIONS},
    "ItemBank.dino": {"q": Q_FRAME, "guess": dict.fromkeys(ITEMS, 0.1), "slip": 0.1},
    "ItemBank.acdm": {"q": Q, "intercept": 0.1, "effects": EFFECTS},
    "ItemBank.llm": {"q": Q_FRAME, "intercept": [-1] * 6, "effects": Q_FRAME},
    "ItemBank.rrum": {"q": Q, "baseline": 0.9, "penalty": EFFECTS},
    "ItemBank.gdina": {"q": Q, "probabilities": LEVELS},
    "ItemBank.from_guess_slip": {"q": Q, "guess": 0.1, "slip": 0.1, "model": ["llm"] * 6},
    "ItemBank.from_levels": {"q": Q, "levels": LEVELS, "model": "gdina"},
    "ItemBank.from_profiles": {"q": Q, "table": BANK.to_frame(), "metadata": Q_FRAME},
    "ItemBank.concat": {"banks": [BANK.subset(ITEMS[:3]), BANK.subset(ITEMS[3:])]},
    "ItemBank.from_distributions": [
        {"q": Q_FRAME[:1], "tables": {"I0": TABLE}, "keys": {"I0": "A"}},
        {"q": OPTIONS, "tables": [TABLE]},
    ],
    "ItemBank.from_steps": {
        "q": STEPS,
        "levels": {"I0": [[0.1, 0.9]] * 2},
        "model": [["dina"] * 2],
    },
    "ItemBank.answers": {"item": "I0"},
    "ItemBank.distribution": {"item": "I0"},
    "ItemBank.position": {"item": "I0"},
    "ItemBank.probabilities": {"item": "I0"},
    "ItemBank.replace": BANK_OPTIONS,
    "ItemBank.subset": {"items": ITEMS[:3]},
    "read_bank": [
        {"path": "bank.csv", "q": Q_FRAME, "prior": PRIOR, "attributes": ATTRIBUTES},
        {"path": "bank.json", "hierarchy": HIERARCHY},
        {"path": "rates.csv", "q": Q, "model": ["dina"] * 6},
    ],
    "read_prior": {"path": "prior.csv"},
    "read_q": {"path": "q.csv"},
    "read_responses": [
        {"source": source, "items": ITEMS} for source in (RESPONSES, LOG, "responses.csv")
    ],
    "write_bank": {"bank": BANK, "path": "out.json"},
    "files.read_record": [
        {"source": LOG, "items": ITEMS, "attempt": "last", "codes": {9: None}},
        {"source": RESPONSES, "q": Q_FRAME},
    ],
    "files.read_csv": {"path": "q.csv"},
    "files.write_csv": {"frame": Q_FRAME, "path": "out.csv"},
    "files.write_text": {"path": "out.txt", "text": "text"},
    "generate.random_bank": {
        "n_items": 6,
        "model": {"dina": 1, "gdina": 2, "sequential": 2, "mcdina": 1},
        "step_model": ["dina", "acdm"],
        "quality": [[0.1, 0.2], [0.8, 0.9]],
        "hierarchy": HIERARCHY,
    },
    "generate.kaplan_bank": {"model": ["dina", "dino"], "n_attributes": 2},
    "generate.sun_bank": {"model": "rrum", "n_items": 6},
    "generate.kaplan_examinees": {"n_per_profile": 2},
    "generate.random_examinees": [
        {"bank": BANK, "n_examinees": 5, "correlation": CORRELATION, "mastery": [0.4, 0.6]},
        {"bank": BANK, "n_examinees": 5, "distribution": PRIOR},
    ],
    "generate.random_responses": {"bank": BANK, "examinees": ["01", "11"]},
    "calibrate": [
        {"responses": RESPONSES, "q": Q_FRAME, "model": ["dina"] * 6, "starts": 0},
        {"responses": "responses.csv", "q": Q[3:], "fixed": BANK.subset(ITEMS[:3]), "starts": 0},
        {"responses": RESPONSES, "q": Q_FRAME, "max_scores": {ITEMS[0]: 2}, "starts": 0},
    ],
    "calibration.Calibration.model_tests": {},
    "calibration.Calibration.parameters": {},
    "nonparametric.classify": [
        {"responses": RESPONSES, "q": Q_FRAME, "method": "gnpc", "hierarchy": HIERARCHY},
        {"responses": "responses.csv", "q": Q},
    ],
    "nonparametric.nps": {"q": Q_FRAME, "max_items": 4, "threshold": 0.8, "hierarchy": HIERARCHY},
    "nonparametric.gnps": {"pilot": RESPONSES, "q": Q_FRAME, "max_items": 4, "threshold": 0.8},
    "nonparametric.StrictThreshold": {"threshold": 0.8},
    "nonparametric.flat_bank": {"q": Q_FRAME, "hierarchy": HIERARCHY},
    "check_bank": {"bank": BANK, "examinees": 5},
    "Design": FULL_DESIGN,
    "Design.from_dict": {"data": Design(**FULL_DESIGN).to_dict()},
    "Design.replace": {"max_items": 2, "index": "pwkl"},
    "AttributeThreshold": {"threshold": 0.9},
    "EntropyThreshold": {"threshold": 0.5},
    "indices.Balanced": {"minimum": {"A1": 1}},
    "indices.DualObjective": {},
    "indices.Staged": {"stages": {0: "mi", 1: "pwkl"}},
    "exposure.Stratified": {},
    "ProfileThreshold": {"threshold": 0.9},
    "constraints.AttributeMinimum": {"count": {"A1": 1}},
    "constraints.ContentRange": {"minimum": {"a": 1}, "maximum": 2},
    "constraints.Enemies": {"items": ITEMS[:2]},
    "exposure.BinaryRestrictiveThreshold": {},
    "exposure.Priced": {},
    "exposure.Randomesque": {},
    "exposure.RestrictiveProgressive": {},
    "exposure.RestrictiveThreshold": {},
    "exposure.StratifiedDynamicBinarySearch": {},
    "exposure.SympsonHetter": {"rate": 0.8},
    "simulate": {"bank": BANK, "design": DESIGN, "examinees": PROFILES, "weights": [1] * 12},
    "replay": {
        "bank": BANK,
        "design": DESIGN,
        "responses": RESPONSES.to_numpy().tolist(),
        "truth": pd.DataFrame(PROFILES, columns=ATTRIBUTES),
    },
    "item_scores": {"bank": BANK, "posterior": PRIOR},
    "Result.accuracy_by_length": {},
    "Result.mastery_history": {"examinee": 0},
    "ExposureCounts": {"bank": BANK},
    "Session": {"bank": BANK, "design": DESIGN, **BACKGROUND, **PILOT},
    "Session.answer": {"item": "I0", "correct": True},
    "Session.diagnosis": {},
    "Session.from_json": {"text": session().to_json(), "bank": BANK},
    "Session.skip": {"item": "I0"},
    "Store": {"url": "other.db"},
    "Store.exam": {"name": "name", "bank": BANK, "design": DESIGN, **PILOT},
    "Exam.answer": [
        {"examinee": "Ada", "item": "I0", name: True} for name in ("response", "correct")
    ],
    "Exam.diagnosis": {"examinee": "Ada"},
    "Exam.history": {"examinee": "Ada"},
    "Exam.next_item": {"examinee": "Ada"},
    "Exam.skip": {"examinee": "Ada", "item": "I0"},
    "Exam.start": {"examinee": "Bo", **BACKGROUND},
    "Study": {**GRID, "populations": [5], "replications": 1, "details": ["test_lengths"]},
    "Study.from_toml": {"path": "study.toml"},
    "Study.run": RUN,
    "study.Grid.update": {"other": {"long": DESIGN}},
    "study.Population": [
        {"profiles": PROFILES, "weights": [1] * 12},
        {"examinees": 5, "correlation": CORRELATION, "mastery": [0.4, 0.6]},
        {"examinees": 5, "distribution": PRIOR},
        {"per_profile": 2},
    ],
    "study.Population.draw": {"bank": BANK, "seed": 1},
    "study.Section": {"title": "Title", "table": Q_FRAME, "across": "A1"},
    "study.StudyResult.detail": {"name": "test_lengths"},
    "study.StudyResult.differences": {},
    "study.StudyResult.load": {"folder": "saved"},
    "study.StudyResult.save": {"folder": "out"},
    "study.StudyResult.select": {"design": ["short"]},
    "study.StudyResult.write_report": {"path": "out.html"},
    "study.vary": [
        {"base": DESIGN, "max_items": [2, 3]},
        {"base": Population(5), "correlation": [0, 0.5]},
        {"base": cdcat.generate.random_bank, "n_items": [6, 7]},
    ],
    "study.write_report": {"path": "out.html", "title": "Title", "sections": [SECTION]},
    "papers.Reproduction.save": {"folder": "out"},
    "papers.kaplan2015.reproduce": PAPER | RUN,
    "papers.kaplan2015.studies": PAPER,
    "papers.sun2021.reproduce": PAPER | RUN,
    "papers.sun2021.studies": PAPER,
    "plots.accuracy_against_overlap": {"source": {"one": RESULT}},
    "plots.accuracy_by_length": {"source": RESULT},
    "plots.accuracy_by_profile": {"source": RESULT},
    "plots.exposure_rates": {"source": RESULT},
    "plots.length_distribution": {"source": RESULT},
    "plots.mastery_history": {"result": RESULT},
    "plots.usage_by_period": {"source": RESULT},
    "plots.usage_by_q": {"source": RESULT},
    "plots.panels": {"plot": plots.exposure_rates, "result": study_result(), "by": ["bank"]},
}

# Only cdcat calls these, with values that it has checked. The manual shows no call of them.
INTERNAL = {
    *("ItemBank", "Result", "Diagnosis", "Exam", "calibration.Calibration"),
    *("papers.Reproduction", "study.Grid", "study.StudyResult"),
    *("nonparametric.Classification", "constraints.Quota", "errors.located"),
    *("parts.State", "parts.State.scores", "parts.State.uniform"),  # see tests/design/test_parts.py
    *("Design.saved_forms", "ItemBank.item_at", "ItemBank.scale_at"),
    *("ItemBank.derived", "ItemBank.position(error)", "Session.resumed"),
    *(f"constraints.{kind}.quotas" for kind in ("AttributeMinimum", "ContentRange", "Enemies")),
}

COMMANDS = {
    "simulate": "bank.json --max-items 2 --examinees 5 --threshold 0.9",
    "replay": "bank.csv responses.csv --max-items 2",
    "generate": "new.json --items 6 --responses new.csv --examinees 5 --force",
    "study": "study.toml",
    "reproduce": "sun2021 --banks 1 --examinees 60 --workers 1",
    "prepare": "responses.csv --out clean.csv",
    "calibrate": "responses.csv --q q.csv --model dina --starts 0",
    "check": "bank.json --examinees 5",
    "take": "bank.json",
}

# A command that reads a file of options, and a valid text of that file.
DESIGN_TOML = """
index = "pwkl"
max_items = 4
min_items = 1
start = ["I0"]
max_exposure = 0.9
stop.threshold = 0.9
exposure.method = "rt"
exposure.beta = 2
constraints = [{ kind = "attribute-minimum", count = 1 }]
"""
STUDY_TOML = """
title = "Title"
seed = 1
replications = 1
details = []
[[banks]]
file = "bank.json"
[[banks]]
generator = "sun2021"
n_items = 9
vary.model = ["dina"]
[[populations]]
examinees = 5
correlation = 0.5
[[designs]]
max_items = 2
vary.index = ["gdi"]
"""
OPTION_FILES = {"simulate bank.json --examinees 5 --design": DESIGN_TOML, "study": STUDY_TOML}


def use(made):
    """Put an object to work, since an odd value that it accepted may only fail then."""
    repr(made)
    match made:
        case ItemBank():
            made.right_or_wrong().to_frame(), made.fingerprint, made.chances
        case Design():
            cdcat.simulate(BANK, made, 5, seed=1), Design.from_dict(made.to_dict())
        case cdcat.parts.Index():
            use(DESIGN.replace(index=made))
        case cdcat.nonparametric.StrictThreshold():
            use((cdcat.nonparametric.flat_bank(Q), DESIGN.replace(stop=made)))
        case cdcat.parts.Stop():
            use(DESIGN.replace(stop=made))
        case cdcat.parts.Exposure():
            use(DESIGN.replace(exposure=made, max_exposure=0.9))
        case constraints.AttributeMinimum() | constraints.ContentRange() | constraints.Enemies():
            use(DESIGN.replace(constraints=[made]))
        case (ItemBank() as bank, Design() as design):
            cdcat.simulate(bank, design, 5, seed=1).to_frame()
        case cdcat.Result():
            made.summary(), made.to_frame()
        case cdcat.nonparametric.Classification():
            repr([made.mastery, made.distances, made.ideal])
        case cdcat.Session():
            made.next_item(), made.diagnosis(), made.to_json()
        case cdcat.Store():
            made.close()
        case cdcat.Study():
            made.run(**RUN)
        case Population():
            use(cdcat.Study(BANK, DESIGN, made, replications=1, details=[]))
        case Section():
            cdcat.study.write_report("out.html", "Title", [made])
