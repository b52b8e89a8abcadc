"""Known tables in many layouts, saved as people do: each reads back equal, or is refused.

A case is ordinary until a choice makes it unusual, and an ordinary case must be read.
"""

import csv
import io
import itertools
import random

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cdcat
from cdcat import CdcatError

pytestmark = pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")

N_CASES = 400
PEOPLE = ["Ann Lee", "José Peña", "O'Neil, Bo", "Jürgen Müller", "Hélène Côté"]
PEOPLE += ["Cy", "Di Fox", "Ed", "Flo", "Gus"]
SKILLS = ["add", "carry", "Größe", "place value"]


class Case(random.Random):
    is_ordinary = True

    def pick(self, usual, unusual=()):
        if unusual and self.random() < 0.1:
            self.is_ordinary = False
            return self.choice(unusual)
        return self.choice(usual)

    def flip(self):
        return self.random() < 0.5

    def shuffled(self, values):
        return self.sample(list(values), len(values))

    def items(self):
        style = self.pick(["I{}", "Item {}", "q{:02}", "M0{}A"], ["{}", "{:03}"])
        return [style.format(number) for number in self.sample(range(2, 40), self.randint(5, 8))]

    def q(self, n_items):
        """Return attributes and a Q-matrix, in which each attribute has an item of its own."""
        skills = self.sample(SKILLS, self.randint(2, 4))
        masks = [2**bit for bit in range(len(skills))]
        masks += [self.randrange(1, 2 ** len(skills)) for _ in range(n_items - len(skills))]
        return skills, np.array(self.shuffled(masks))[:, None] >> np.arange(len(skills)) & 1

    def save(self, rows, folder):
        """Write rows of text and numbers, and return the path with the options that it needs."""
        width, path = len(rows[0]), folder / "saved"
        if self.random() < 0.2 and width > 2:
            rows = [["Spring pilot", *[""] * (width - 1)], [""] * width, *rows]
        if self.pick([False], [True]):
            rows = [["", *row] for row in rows]
        if self.random() < 0.1:
            book, sheet = openpyxl.Workbook(), self.choice([None, "Form A"])
            for row in rows:
                book.active.append([None if cell == "" else cell for cell in row])
            if sheet:
                book.active.title = sheet
                other = book.create_sheet("Old", 0)
                other.append(["item", "x1"]), other.append(["I1", 1])
            book.save(path)
            return path, {"sheet": sheet}
        delimiter, stream = self.pick(",,;\t", "| "), io.StringIO()
        if delimiter == ";":
            rows = [[str(c).replace(".", ",") if type(c) is float else c for c in r] for r in rows]
        quoting = self.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
        ending = self.choice(["\n", "\r\n"])
        csv.writer(stream, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(
            rows
        )
        encoding = self.pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"], ["utf-16-le"])
        text = stream.getvalue().removesuffix(ending) + ending * self.randrange(3)
        path.write_bytes(text.encode(encoding))
        return path, {}


def responses_case(case, folder):
    items, n_people = case.items(), case.randint(4, 10)
    style = case.choice(["{}", "S{:03}", "{:04}", "u{}@example.com", None])
    numbers = case.sample(range(2, 99), n_people)
    people = [style.format(n) for n in numbers] if style else case.sample(PEOPLE, n_people)
    truth = np.array([[case.choice([0, 0, 1, 1, np.nan]) for _ in items] for _ in people])
    truth[0], truth[:, 0] = np.nan_to_num(truth[0]), np.nan_to_num(truth[:, 0])
    options, columns = {}, {}
    blank = case.choice(["", "", "NA", ".", 9, -99])
    if isinstance(blank, int):
        options["codes"] = {blank: None}
    spelling = case.choice([(0, 1), (0.0, 1.0), ("FALSE", "TRUE"), "letters"])
    if spelling == "letters":
        options["key"] = {item: case.choice("ABCD") for item in items}

    def cell(item, score):
        if np.isnan(score):
            return blank
        if spelling != "letters":
            return spelling[int(score)]
        key = options["key"][item]
        letter = key if score else case.choice("ABCD".replace(key, ""))
        return letter.lower() if case.flip() else letter

    def head(role, known, unknown):
        if case.random() < 0.7:
            return case.choice(known)
        if case.pick([True], [False]):
            columns[role] = unknown
        return unknown

    attempts = list(zip(people, truth, strict=True))
    if case.random() < 0.25:
        attempts.append((people[0], 1 - truth[0]))
        if case.pick([True], [False]):
            options["attempt"] = "first"
    examinee = head("examinee", ["student", "ID", "user_id", "Email"], "Matrikel")
    if case.flip():
        answer = ["response", "answer"] if "key" in options else ["correct", "Score", "answer"]
        rows = [
            [examinee, head("item", ["item", "Question ID"], "task"), head("answer", answer, "pts")]
        ]
        rows += [
            [person, item, cell(item, score)]
            for person, scores in attempts
            for item, score in case.shuffled(list(zip(items, scores, strict=True)))
            if not np.isnan(score) or case.flip()
        ]
    else:
        rows = [[examinee, *items]]
        rows += [[person, *map(cell, items, scores)] for person, scores in attempts]
        if "key" in options and case.flip():
            rows.insert(1, ["KEY", *options["key"].values()])
            options["key"] = "KEY"
        elif "key" not in options and case.random() < 0.2:
            rows.append(["Average", *(0.25 for _ in items)])
    if case.flip():
        extra = ["school", *(case.choice(["North", "South"]) * (r[0] in people) for r in rows[1:])]
        rows = [[*row, cell] for row, cell in zip(rows, extra, strict=True)]
    order = case.shuffled(range(len(rows[0]))) if case.flip() else range(len(rows[0]))
    path, saved = case.save([[row[place] for place in order] for row in rows], folder)
    wanted = items if case.flip() else None
    read = cdcat.read_responses(path, wanted, columns=columns or None, **options, **saved)
    assert (list(read.index), sorted(read.columns)) == (people, sorted(items))
    assert_array_equal(read[items], truth)


def q_case(case, folder):
    items = case.items()
    skills, q = case.q(len(items))
    needs = [list(itertools.compress(skills, row)) for row in q]
    layout = case.choice(["matrix", "matrix", "lists", "pairs"])
    head = case.pick(["item", "Item ID", "Aufgabe"], [""])
    if layout == "matrix":
        marks = case.choice([(0, 1), ("", "x"), ("", 1), ("FALSE", "TRUE")])
        rows = [[head, *skills]]
        rows += [[item, *(marks[n] for n in row)] for item, row in zip(items, q, strict=True)]
    elif layout == "lists":
        write = case.choice([str, "; ".join, ", ".join, "|".join])
        rows = [[head, "skills"], *([i, write(own)] for i, own in zip(items, needs, strict=True))]
    else:
        rows = [[head, "skill"]]
        rows += [[item, skill] for item, own in zip(items, needs, strict=True) for skill in own]
    texts = {item: f'What is {place} + 1, "roughly"?' for place, item in enumerate(items)}
    has_texts = case.flip()
    if has_texts:
        place = case.choice([1, len(rows[0])])
        rows = [[*row[:place], texts.get(row[0], "text"), *row[place:]] for row in rows]
    if layout == "matrix" and case.random() < 0.2 and not has_texts:
        rows.append(["Total", *q.sum(axis=0).tolist()])
    path, saved = case.save(rows, folder)
    read = cdcat.read_q(path, attributes=skills if case.random() < 0.2 else None, **saved)
    assert (list(read.index), sorted(read.columns)) == (items, sorted(skills))
    assert_array_equal(read[skills], q)
    assert read.attrs.get("metadata", {}) == ({"text": texts} if has_texts else {})


def bank_case(case, folder):
    items = case.items()
    skills, q = case.q(len(items))
    profiles = np.array(list(itertools.product([0, 1], repeat=len(skills))))
    guess, slip = np.array([[case.randint(1, 30) / 100 for _ in items] for _ in range(2)])
    success = np.where(q @ profiles.T == q.sum(axis=1)[:, None], 1 - slip[:, None], guess[:, None])
    layout, options = case.choice(["guess and slip", "profiles", "lcdm"]), {}
    if layout == "guess and slip":
        rates = [("Guess", guess.tolist()), ("slip", slip.tolist())]
        if case.random() < 0.2:
            rates = [(name, [f"{rate:.0%}" for rate in own]) for name, own in rates]
        blocks = [list(zip(skills, q.T.tolist(), strict=True)), case.shuffled(rates)]
        if case.flip():
            blocks.append([("model", ["DINA"] * len(items))])
        elif case.pick([True], [False]):
            options["model"] = "dina"
    elif layout == "profiles":
        style = case.choice(["{}", "X{}", "p({})"])
        heads = [style.format("".join(map(str, profile))) for profile in profiles]
        blocks = [case.shuffled(list(zip(heads, success.T.tolist(), strict=True)))]
        options["attributes"] = skills
    else:
        low, high = np.log(guess / (1 - guess)), np.log((1 - slip) / slip)
        absent, joint, terms = case.choice(["", 0, "NA"]), case.choice("_:*"), []
        for term in sorted(profiles[1:].tolist(), key=lambda term: (sum(term), term[::-1])):
            gains = np.where((q == term).all(axis=1), high - low, 0).tolist()
            name = joint.join(itertools.compress(skills, term))
            terms.append((name, [gain or absent for gain in gains]))
        blocks = [[("Intercept", low.tolist())], terms]
    content = [case.choice(["whole numbers", "decimals"]) for _ in items]
    blocks = case.shuffled([*blocks, [("content", content)]])
    columns = [(case.pick(["item", "ID", ""], ["Aufgabe"]), items), *itertools.chain(*blocks)]
    rows = [list(row) for row in zip(*([name, *cells] for name, cells in columns), strict=True)]
    path, saved = case.save(rows, folder)
    bank = cdcat.read_bank(path, **options, **saved)
    assert (list(bank.items), list(bank.attributes)) == (items, skills)
    assert_array_equal(bank.q, q)
    assert_allclose(bank.success, success)
    assert dict(bank.metadata) == {"content": tuple(content)}


def parted(case, skills, kinds):
    """Return items as (ID, kind, rows), where a row is (step or option, is the key, q-vector)."""
    items = []
    for number, item in enumerate(case.items()):
        kind = kinds[number] if number < len(kinds) else case.choice([*kinds, "binary"])
        labels = {"binary": [""], "step": [1, 2, 3], "option": case.choice(["ABCD", "1234"])}[kind]
        labels = labels[: case.randint(2, 4)]
        key = case.choice(labels) if kind == "option" else None
        rows = []
        for label in labels:
            mask = case.randrange(kind != "option" or label == key, 2 ** len(skills))
            rows.append((label, label == key, [mask >> bit & 1 for bit in range(len(skills))]))
        items.append((item, kind, rows))
    # Items that need one attribute each, so that no column is constant.
    singles = np.eye(len(skills), dtype=int).tolist()
    return items + [(f"Z{n}", "binary", [("", False, own)]) for n, own in enumerate(singles)]


def steps_case(case, folder):
    skills = case.sample(SKILLS, case.randint(2, 4))
    kinds = case.choice([["step"], ["option"], ["step", "option"]])
    items = parted(case, skills, kinds)
    marks = case.choice([(0, 1), ("", "x"), ("FALSE", "TRUE")])
    is_repeated, spelled = case.flip(), case.choice([str, str.upper, str.title])
    heads = [*kinds, *["key"] * ("option" in kinds)]
    rows = [
        [case.pick(["item", "Item ID", "Aufgabe"], [""]), *map(spelled, heads), *skills, "text"]
    ]
    for item, kind, own in items:
        listed = case.shuffled(own) if kind == "step" else own
        for place, (label, is_key, needs) in enumerate(listed):
            cells = {kind: label, "key": marks[is_key] if kind == "option" else ""}
            name, text = (item, f"Ask {item}, twice") if is_repeated or not place else ("", "")
            entries = [marks[n] for n in needs]
            rows.append([name, *(cells.get(head, "") for head in heads), *entries, text])
    path, saved = case.save(rows, folder)
    read = cdcat.read_q(path, **saved)
    assert list(read.columns) == [*heads, *skills]
    expected = [
        (item, label, is_key, needs) for item, _, own in items for label, is_key, needs in own
    ]
    filled = read.astype(object).where(read.notna(), "").reindex(columns=["step", "option", "key"])
    found = [
        (item, next((row[kind] for kind in kinds if row[kind]), ""), row["key"] == 1, needs)
        for (item, row), needs in zip(filled.iterrows(), read[skills].values.tolist(), strict=True)
    ]
    assert found == expected
    assert read.attrs["metadata"] == {"text": {item: f"Ask {item}, twice" for item, *_ in items}}


def answers_case(case, folder):
    skills = case.sample(SKILLS, 2)
    items, profiles = parted(case, skills, ["step", "option"]), ["00", "01", "10", "11"]
    order, is_repeated = case.shuffled(range(4)), case.flip()
    head = case.pick(["item", "ID", ""], ["Aufgabe"])
    rows, expected = [[head, "Score", "option", "key", *(profiles[at] for at in order)]], {}
    for item, kind, own in items:
        labels = [label for label, *_ in own] if kind == "option" else range(len(own) + 1)
        weights = np.array([[case.uniform(1, 9) for _ in profiles] for _ in labels])
        expected[item] = table = weights / weights.sum(axis=0)
        for place, label in enumerate(labels):
            cells = ["", label, int(own[place][1])] if kind == "option" else [label, "", ""]
            rows.append([item * (is_repeated or not place), *cells, *table[place, order].tolist()])
    path, saved = case.save(rows, folder)
    bank = cdcat.read_bank(path, attributes=skills, **saved)
    assert list(bank.items) == list(expected)
    for item, kind, own in items:
        assert_allclose(bank.distribution(item), expected[item])
        assert kind != "option" or [bank.answers(item)[-1]] == [o for o, key, _ in own if key]


@pytest.mark.parametrize("check", [responses_case, q_case, bank_case, steps_case, answers_case])
def test_a_table_reads_back_equal_or_is_refused(check, tmp_path):
    n_ordinary, n_cases = 0, N_CASES // 4 if check in (steps_case, answers_case) else N_CASES
    for seed in range(n_cases):
        case = Case(seed)
        try:
            check(case, tmp_path)
        except Exception as error:
            if case.is_ordinary or not isinstance(error, CdcatError):
                error.add_note(f"seed {seed}: {(tmp_path / 'saved').read_bytes()[:600]!r}")
                raise
        n_ordinary += case.is_ordinary
    assert n_ordinary > n_cases / 3
