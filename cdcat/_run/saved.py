"""A session's saved form. docs/live.md describes it."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from string import ascii_lowercase, digits
from types import SimpleNamespace
from typing import Any

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design, require_design
from cdcat._design.identity import marks_differ
from cdcat._design.naming import IndexLike
from cdcat._design.stopping import AttributeThreshold, ProfileThreshold
from cdcat._engine.blueprint import Completion
from cdcat._engine.live import LiveTest
from cdcat._engine.prepared import prepare
from cdcat._ext.common import Ints, Reason
from cdcat._run.background import NO_PILOT, SKIPPED, Pilot, Steps
from cdcat.errors import SessionError

FORMAT = "cdcat-session"
VERSION = 1

# Every examinee shares these parts. Past this many bytes, only a digest of one is saved.
LONGEST_DESIGN = 800
LONGEST_PILOT = 200

_FIELDS: dict[str, Any] = {
    "bank": str,
    "design": dict | str,
    "seed": int,
    "examinee": str | None,
    "background": dict,
    "pilot_items": list | str,
    "pilot_rate": float | int | None,
    "items": list,
    "answers": str,
    "counted": bool,
    "exhausted": bool,
}
_OPTIONAL_FIELDS: dict[str, Any] = {"code": str, "set_aside": list, "strict_skips": bool}
_SIGNS: dict[int | None, str] = dict(enumerate(digits + ascii_lowercase))
_SIGNS |= {SKIPPED: "-", None: "?"}
_ANSWERS = {sign: answer for answer, sign in _SIGNS.items()}

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def dump(design: Design, pilot: Pilot, steps: Steps, **plain: Any) -> str:
    state = plain | {
        "code": design.code_mark,
        "format": FORMAT,
        "version": VERSION,
        "design": _whole_or_digest(design.to_dict(), LONGEST_DESIGN),
        "pilot_items": _whole_or_digest(pilot.items, LONGEST_PILOT),
        "pilot_rate": pilot.rate,
        "items": list(steps),
        "answers": "".join(_SIGNS[answer] for answer in steps.values()),
    }
    state = {
        field: value for field, value in state.items() if value or field not in _OPTIONAL_FIELDS
    }
    return canonical(state | {"checksum": _digest(canonical(state))})


def load(text: str | bytes) -> dict[str, Any]:
    """Return the fields of a saved session, each of the right type."""
    try:
        state = json.loads(text)
    except (TypeError, ValueError, RecursionError) as cause:
        raise SessionError(f"the saved session is not valid JSON: {cause}") from None
    if not isinstance(state, dict) or state.get("format") != FORMAT:
        raise SessionError(f'this is not a saved session: it lacks "format": "{FORMAT}"')
    if state.get("version") != VERSION:
        raise SessionError(
            f"the saved session has format version {state.get('version')!r}, and this release "
            f"reads version {VERSION}; upgrade cdcat"
        )
    if state.pop("checksum", None) != _digest(canonical(state)):
        raise damaged("it does not match its checksum")
    for field, kind in (_FIELDS | _OPTIONAL_FIELDS).items():
        if (field in state or field in _FIELDS) and not isinstance(state.get(field, ...), kind):
            raise damaged(f"its field {field!r} is missing or of the wrong type")
    if not state["background"].keys() <= {"prior", "answers", "exclude"}:
        raise damaged("its background has unknown fields")
    return state


def damaged(sign: str) -> SessionError:
    return SessionError(f"the saved session was edited or damaged: {sign}")


def steps_of(state: dict[str, Any]) -> Steps:
    items, signs = state["items"], state["answers"]
    if len(items) != len(signs) or not set(signs) <= _ANSWERS.keys() or "?" in signs[:-1]:
        raise damaged("its answers do not fit its items")
    steps = dict(zip(map(str, items), map(_ANSWERS.get, signs), strict=True))
    if len(steps) < len(items):
        raise damaged("an item appears twice")
    return steps


def design_of(
    state: dict[str, Any], bank: ItemBank, given: Design | None, index: IndexLike | None
) -> Design:
    saved = state["design"]
    if given is not None:
        if index is not None:
            raise SessionError("give design= or index=, not both: a design holds its index")
        _require_same(saved, require_design(given).saved_forms(bank), "design")
    elif isinstance(saved, str):
        raise SessionError("this session's design was too long to save: pass it as design=")
    elif index is None:
        return _parsed_design(canonical(saved))
    else:
        given = Design.from_dict(saved, index)
    require_same_code(state.get("code"), given)
    return given


def require_same_code(
    saved_mark: str | None, design: Design, since: str = "this test began", or_else: str = ""
) -> None:
    if marks_differ(saved_mark, design.code_mark):
        raise SessionError(
            f"the code or the settings of your own part of the design have changed since {since}: "
            f"pass them as they were{or_else}"
        )


def ending_counting_skips(
    bank: ItemBank, design: Design, test: LiveTest, given: Sequence[int], excluded: Ints
) -> int:
    """Return why a test ends under the rule of release 0.1.0, for which a skip was an item too."""
    state: Any = SimpleNamespace(posterior=test.posterior()[None], mastery=test.report()[2][None])
    prepared = prepare(bank, design)
    is_certain = len(given) >= prepared.rule.min_items and any(
        isinstance(design.stop, rule) and rule.done(design.stop, state)[0]  # type: ignore[arg-type]
        for rule in (ProfileThreshold, AttributeThreshold)
    )
    if len(given) >= design.max_items:
        return Reason.THRESHOLD if is_certain else Reason.MAX_ITEMS
    if is_certain and prepared.blueprint:
        is_certain = Completion(prepared.blueprint, given, excluded).minima_met()
    return Reason.THRESHOLD if is_certain else Reason.GOING


def pilot_of(state: dict[str, Any], given: Iterable[object] | None) -> Pilot:
    saved, rate = state["pilot_items"], state["pilot_rate"]
    if given is not None:
        pilot = Pilot(given, rate)
        _require_same(saved, [pilot.items], "pilot_items")
        return pilot
    if isinstance(saved, str):
        raise SessionError("this session's pilot items were too many to save: pass pilot_items=")
    return Pilot(saved, rate) if saved else NO_PILOT


@lru_cache(maxsize=64)
def _parsed_design(text: str) -> Design:
    return Design.from_dict(json.loads(text))


def _whole_or_digest(value: Any, longest: int) -> Any:
    text = canonical(value)
    return value if len(text) <= longest else _digest(text)


def _require_same(saved: Any, forms: Iterable[Any], name: str) -> None:
    digest = saved if isinstance(saved, str) else _digest(canonical(saved))
    if all(_digest(canonical(form)) != digest for form in forms):
        raise SessionError(f"{name}= is not what this session was started with")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
