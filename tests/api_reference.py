"""The names that docs/api.md lists."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def reference_names():
    """Yield the names in the first column of the reference's tables, each with its full path."""
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for heading, rows in re.findall(r"^\| (.+?) \|.*\n\|---.*\n((?:\|.*\n)+)", reference, re.M):
        if heading == "Environment variable":
            continue
        for cell in re.findall(r"^\| (.+?) \|", rows, re.MULTILINE):
            owner, path = "ItemBank." if heading == "Member of a bank" else "", ""
            for joint, name in re.findall(r"(with )?`([\w.]+)[^`]*`", cell):
                if joint:  # `Design`, with `replace`, `to_dict`
                    owner = f"{path}."
                is_sibling = name.startswith(".")  # `generate.random_bank`, `.sun_bank`
                path = (path.rpartition(".")[0] if is_sibling else owner) + name
                if name != "len":
                    yield path
