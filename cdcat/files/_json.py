"""cdcat's own bank format, which loses nothing. docs/files.md describes it."""

import json
from typing import Any

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._util.disk import FilePath, as_path, naming, require_size, write_text
from cdcat._util.options import some, unique_labels
from cdcat.errors import DataError

FORMAT = "cdcat-bank"
VERSION = 1

_BANK_FIELDS: dict[str, type] = {
    "format": str,
    "version": int,
    "attributes": list,
    "hierarchy": list,
    "prior": dict,
    "items": list,
}
_ITEM_FIELDS: dict[str, type] = {
    "id": str,
    "model": str,
    "q": list,
    "levels": list,
    "metadata": dict,
}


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
        "version": VERSION,
        "attributes": bank.attributes,
        "hierarchy": bank.hierarchy,
        "prior": dict(zip(bank.profiles, bank.prior.tolist(), strict=True)),
    }
    items = (
        {
            "id": item,
            "model": bank.models[place],
            "q": bank.q[place].tolist(),
            "levels": bank.levels[place].tolist(),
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


def bank_from_json(data: str | bytes) -> ItemBank:
    try:
        stored = json.loads(data, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as cause:
        raise DataError(f"this is not valid JSON: {cause}") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise DataError(f'this is not a bank written by cdcat: it lacks "format": "{FORMAT}"')
    if stored.get("version") != VERSION:
        raise DataError(
            f"the bank has format version {stored.get('version')!r}, and this release reads "
            f"version {VERSION}; upgrade cdcat"
        )
    _require_fields(stored, _BANK_FIELDS, "the bank")
    items = stored["items"]
    for place, item in enumerate(items, start=1):
        _require_fields(item, _ITEM_FIELDS, f"item number {place}")
        if len(item["q"]) != len(stored["attributes"]):
            raise DataError(f"item {item['id']!r} needs one entry of q for each attribute")
    names = dict.fromkeys(name for item in items for name in item["metadata"])
    require_size(8 * len(names) * len(items), "as a table, the metadata")
    return ItemBank.from_levels(
        [item["q"] for item in items],
        [item["levels"] for item in items],
        [item["model"] for item in items],
        items=[item["id"] for item in items],
        attributes=stored["attributes"],
        hierarchy=stored["hierarchy"],
        prior=stored["prior"],
        metadata={name: [item["metadata"].get(name) for item in items] for name in names},
    )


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
