"""cdcat's own bank format, which loses nothing. docs/files.md describes it."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from cdcat._bank.answers import Binary, Item, Options, Steps, Table, option_groups
from cdcat._bank.bank import BankOptions, ItemBank, bank_of, require_bank
from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._bank.distributions import checked_distributions
from cdcat._bank.layout import Layout
from cdcat._bank.models import Floats
from cdcat._bank.profiles import to_label, to_masks
from cdcat._util.disk import FilePath, as_path, naming, require_size, write_text
from cdcat._util.labelled import as_numbers
from cdcat._util.options import some, unique_labels
from cdcat.errors import DataError

FORMAT = "cdcat-bank"
VERSION = 2  # a bank of binary items is still written as version 1, which every release reads

_BANK_FIELDS: dict[str, type] = {
    "format": str,
    "version": int,
    "attributes": list,
    "hierarchy": list,
    "prior": dict,
    "items": list,
}
_ITEM_FIELDS: dict[str, type] = {"id": str, "model": str, "q": list, "metadata": dict}
_STEP_FIELDS: dict[str, type] = {"model": str, "q": list, "levels": list}
_MODEL_FIELDS: dict[str, dict[str, type]] = {
    Steps.model: {"steps": list},
    Options.model: {"options": list, "key": str, "option_q": list, "chances": list},
    Table.model: {"chances": list},
}
_OPTION_FIELDS: dict[str, type] = {"options": list, "key": str}  # a table has these or scores


def write_bank(bank: ItemBank, path: FilePath) -> None:
    """Write a bank as JSON, atomically. `read_bank` gives back an equal bank."""
    require_bank(bank)
    if as_path(path).suffix.lower() != ".json":
        raise DataError(
            f"{path}: a bank is written as .json, since a table would lose its prior and hierarchy"
        )
    with naming(path):
        text = bank_to_json(bank)
    write_text(path, text)


def bank_to_json(bank: ItemBank) -> str:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    head = {
        "format": FORMAT,
        "version": VERSION if bank.several else 1,
        "attributes": bank.attributes,
        "hierarchy": bank.hierarchy,
        "prior": dict(zip(bank.profiles, bank.prior.tolist(), strict=True)),
    }
    items = (
        {
            "id": item,
            **_record(bank.item_at(place), len(bank.attributes)),
            "metadata": {name: cells[place] for name, cells in bank.metadata.items()},
        }
        for place, item in enumerate(bank.items)
    )
    # One item a line keeps a bank readable, and its changes small under version control.
    fields = "".join(f"  {encode(name)}: {encode(value)},\n" for name, value in head.items())
    lines = ",\n    ".join(map(encode, items))
    text = f'{{\n{fields}  "items": [\n    {lines}\n  ]\n}}\n'
    require_size(len(text.encode("utf-8", "backslashreplace")))
    return text


def _record(item: Item, width: int) -> dict[str, Any]:
    def row(mask: int) -> list[int]:
        return list(map(int, to_label(mask, width)))

    record: dict[str, Any] = {"model": item.model, "q": row(item.required)}
    if isinstance(item, Binary):
        return record | {"levels": item.levels.tolist()}
    if isinstance(item, Steps):
        return record | {"steps": [_record(step, width) for step in item.steps]}
    scale, chances = item.scale, item.chances
    if scale.has_options:
        record |= {"options": scale.listed, "key": scale.key}
    if isinstance(item, Options):
        record["option_q"], chances = list(map(row, item.coding)), item.by_group
    return record | {"chances": chances[list(map(scale.labels.index, scale.listed))].tolist()}


def bank_from_json(data: str | bytes) -> ItemBank:
    try:
        stored = json.loads(data, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as cause:
        raise DataError(f"this is not valid JSON: {cause}") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise DataError(f'this is not a bank written by cdcat: it lacks "format": "{FORMAT}"')
    if stored.get("version") not in (1, VERSION):
        raise DataError(
            f"the bank has format version {stored.get('version')!r}, and this release reads "
            f"versions 1 and {VERSION}; upgrade cdcat"
        )
    _require_fields(stored, _BANK_FIELDS, "the bank")
    items = stored["items"]
    for place, item in enumerate(items, start=1):
        _require_fields(item, _ITEM_FIELDS | _own_fields(item), f"item number {place}")
        if len(item["q"]) != len(stored["attributes"]):
            raise DataError(f"item {item['id']!r} needs one entry of q for each attribute")
    names = dict.fromkeys(name for item in items for name in item["metadata"])
    require_size(8 * len(names) * len(items), "as a table, the metadata")
    options = BankOptions(
        items=[item["id"] for item in items],
        attributes=stored["attributes"],
        hierarchy=stored["hierarchy"],
        prior=stored["prior"],
        metadata={name: [item["metadata"].get(name) for item in items] for name in names},
    )
    if all("levels" in item for item in items):
        return _binary_bank(items, options)
    q = [item["q"] for item in items]
    layout = Layout(q, options["items"], stored["attributes"], stored["hierarchy"])
    return bank_of(layout, _items(items, layout), options)


def _own_fields(item: object) -> dict[str, type]:
    """Return the fields that an item has on account of its model."""
    if not isinstance(item, dict) or str(item.get("model")) not in _MODEL_FIELDS:
        return _STEP_FIELDS
    has_options = item["model"] == Table.model and item.keys() & _OPTION_FIELDS
    return _MODEL_FIELDS[item["model"]] | (_OPTION_FIELDS if has_options else {})


def _binary_bank(records: list[Any], options: BankOptions) -> ItemBank:
    q, levels, models = ([one[field] for one in records] for field in ("q", "levels", "model"))
    return ItemBank.from_levels(q, levels, models, **options)


def _items(records: list[Any], layout: Layout) -> list[Item]:
    binary, items = _binary_parts(records, layout), list[Item]()
    for record, required in zip(records, layout.masks.tolist(), strict=True):
        item: Item
        if "levels" in record:
            item = next(binary)
        elif "steps" in record:
            scale = Scale.of_scores(len(record["steps"]), record["id"])
            item = Steps(scale, tuple(islice(binary, len(scale) - 1)))
        elif "option_q" in record:
            item = _options(record, layout)
        else:
            item = Table(_scale(record), required, _chances(record, 2 ** required.bit_count()))
        if item.required != required:
            raise DataError(f"q of item {record['id']!r} must join those of its steps or options")
        if not isinstance(item, Binary) and item.scale == RIGHT_OR_WRONG:
            raise DataError(f"item {record['id']!r} is right or wrong, so it needs a binary model")
        items.append(item)
    return items


def _binary_parts(records: list[Any], layout: Layout) -> Iterator[Any]:
    """Return the binary items and the steps of the others, in order."""
    parts = []
    for record in records:
        if "levels" in record:
            parts.append((record["id"], record))
        for number, step in enumerate(record.get("steps", ()), start=1):
            _require_fields(step, _STEP_FIELDS, f"step {number} of item {record['id']!r}")
            parts.append((f"{record['id']}, step {number}", step))
    if not parts:
        return iter(())
    names, steps = map(list, zip(*parts, strict=True))
    space = layout.space
    bank = _binary_bank(
        steps, BankOptions(items=names, attributes=space.attributes, hierarchy=space.hierarchy)
    )
    return map(bank.item_at, range(len(bank)))


def _options(record: Any, layout: Layout) -> Options:
    scale, name = _scale(record), f"option_q of item {record['id']!r}"
    rows = as_numbers(record["option_q"], name, DataError)
    if rows.shape != (len(scale), len(layout.attributes)) or not np.isin(rows, (0, 1)).all():
        raise DataError(f"{name} needs a row of 0 and 1 by attribute for each option")
    coding = tuple(to_masks(rows.astype(np.int8)).tolist())
    if not coding[scale.listed.index(scale.key)]:
        raise DataError(f"the key of item {record['id']!r} requires no attribute")
    return Options(scale, coding, _chances(record, len(option_groups(scale, coding))))


def _scale(record: Any) -> Scale:
    if "options" in record:
        return Scale.of_options(record["options"], record["key"], record["id"])
    return Scale.of_scores(len(record["chances"]) - 1, record["id"])


def _chances(record: Any, n_columns: int) -> Floats:
    """Return the stored rows, which follow the listed answers, in the order of the codes."""
    scale, name = _scale(record), f"chances of item {record['id']!r}"
    values = as_numbers(record["chances"], name, DataError)
    if values.shape != (len(scale), n_columns):
        raise DataError(f"{name} needs {len(scale)} rows of {n_columns} numbers")
    return checked_distributions(values[list(map(scale.listed.index, scale.labels))], name)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        unique_labels([name for name, _ in pairs], "an object", DataError)
    return fields


def _require_fields(record: object, fields: dict[str, type], name: str) -> None:
    if not isinstance(record, dict):
        raise DataError(f"{name} must be a JSON object")
    for field, kind in fields.items():
        if not isinstance(record.get(field), kind):
            raise DataError(f"{name} needs a field {field!r} of type {kind.__name__}")
    if len(record) > len(fields):
        raise DataError(f"{name} has unknown fields: {some(sorted(record.keys() - fields))}")
