"""Bytes as text: Unicode and Windows-1252 are read, and other code pages must be named."""

import io
from itertools import filterfalse
from typing import Any

from cdcat._util.options import shown
from cdcat.errors import DataError

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
WESTERN = "cp1252"
# What Excel calls "CSV" in the rest of the world.
OTHER_PAGES = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
)
# A few Western words fit a neighbouring page about as well as their own.
CLEARLY_LIKELIER = 1.3


def decoded(data: bytes, encoding: str | None = None) -> str:
    """Return the text of a file. `encoding` is its code page, if it is not in Unicode."""
    import chardet

    # Lines of plain ASCII would outvote the few that differ between code pages.
    lines: Any = io.BytesIO(data)
    telling = data if b"\0" in data else b"".join(filterfalse(bytes.isascii, lines))
    ranking = chardet.detect_all(
        telling,
        ignore_threshold=True,
        max_bytes=len(telling) or 1,
        compat_names=False,
        include_encodings=(*UNICODE, WESTERN, *OTHER_PAGES),
    )
    likeliest = ranking[0]["encoding"]
    if likeliest in UNICODE and (telling or encoding is None):
        encoding = likeliest
    elif encoding is None:
        _require_western(telling, {page["encoding"]: page["confidence"] for page in ranking})
    try:
        return data.decode(encoding or WESTERN)
    except UnicodeError:
        raise DataError(
            f"the text is not in {encoding or WESTERN}; save it as CSV UTF-8, or name its code "
            "page with encoding="
        ) from None
    except (LookupError, ValueError):
        raise DataError(f"unknown encoding {shown(encoding)}; an example is 'cp1250'") from None


def _require_western(data: bytes, confidences: dict[str | None, float]) -> None:
    likeliest = next(iter(confidences))
    if likeliest is None:
        raise DataError("this is not a text file; save it as CSV UTF-8 or as .xlsx")
    western = data.decode(WESTERN, "replace")
    for page, confidence in confidences.items():
        is_close = CLEARLY_LIKELIER * confidence >= confidences[likeliest]
        if page and is_close and data.decode(page, "replace") == western:
            return
    raise DataError(
        f"the text is not Unicode, and looks like code page {likeliest}; pass "
        f"encoding={likeliest!r} or the page that you know it has, or save it as CSV UTF-8"
    )
