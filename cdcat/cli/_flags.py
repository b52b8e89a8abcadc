"""Messages that name a function's options, in the words of the command line."""

import re
import shlex
from collections.abc import Collection, Sequence

OPTIONS = (
    *("attempt", "attributes", "codes", "columns", "encoding", "fixed", "hierarchy", "items"),
    *("key", "model", "prior", "q", "sheet"),
)
_QUOTED = r"""'[^']*'|"[^"]*\""""
# Quoted text comes first and stays as it is, since it is the user's own.
_OPTION = re.compile(rf"(?<!\w)(?:{_QUOTED})|(?<= )(\w+)=({{.*?}}|{_QUOTED}|(?=[\s,.;]|$))")
_ENTRY = re.compile(rf"'(\w+)': ({_QUOTED}|[^,}}]+)")


def in_flags(message: str, taken: Collection[str]) -> str:
    """Turn `sheet=` into `--sheet`, and `key='KEY'` into `--key KEY`, if the command takes them."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in OPTIONS or name not in taken:
            return match[0]
        if value.startswith("{"):
            value = ",".join(f"{role}={_word(cell)}" for role, cell in _ENTRY.findall(value))
        elif value:
            value = _word(value)
        return f"--{name} {value}".rstrip()

    return _OPTION.sub(flag, message)


def _word(value: str) -> str:
    if value[0] in "'\"":
        return shlex.quote(value[1:-1])
    return {"None": "none", "...": "NAME"}.get(value, value)


def with_codes_joined(words: Sequence[str]) -> list[str]:
    """Keep argparse from taking a code such as -99=none for an option."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--codes"] and "=" in word:
            joined[-1] = f"--codes={word}"
        else:
            joined.append(word)
    return joined
