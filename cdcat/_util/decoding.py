"""Bytes as text: Unicode and Windows-1252 are read, and other code pages must be named."""

import codecs
import io
import re
from collections import deque
from functools import partial
from itertools import islice

from cdcat._util.options import shown
from cdcat.errors import DataError

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
WESTERN = "cp1252"
# What Excel calls "CSV" in the rest of the world, on a Macintosh, and for MS-DOS.
OTHER_PAGES = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "cp949", "gb18030", "big5", "mac_roman", "cp850"),
)
# A few Western words fit a neighbouring page about as well as their own, while a few Turkish ones
# pass for Icelandic. These weights on chardet's confidence were tuned on lists of names.
WESTERN_WEIGHT, TURKISH_WEIGHT = 1.6, 4.0
SAMPLE_LINES = 20_000


def decoded(data: bytes, encoding: str | None = None) -> str:
    """Return the text of a file. `encoding` is its code page, if it is not in Unicode."""
    return in_utf8(data, encoding).decode()


def in_utf8(data: bytes, encoding: str | None = None) -> bytes:
    """Return what `decoded` does, as UTF-8. A large file that already is so is not copied."""
    import chardet

    telling = data if b"\0" in data else _foreign_words(data)
    ranking = chardet.detect_all(
        telling,
        ignore_threshold=True,
        max_bytes=len(telling) or 1,
        compat_names=False,
        include_encodings=(*UNICODE, WESTERN, *OTHER_PAGES),
    )
    page = ranking[0]["encoding"]
    if page in UNICODE and (telling or (encoding is None and data.isascii())):
        encoding = page
    elif telling and encoding is None:
        _require_western(telling, {one["encoding"]: one["confidence"] for one in ranking})
    try:
        if encoding not in ("utf-8", "utf-8-sig"):
            return data.decode(encoding or WESTERN).encode("utf-8", "backslashreplace")
        blocks = iter(partial(io.BytesIO(data).read, 2**18), b"")
        deque(codecs.iterdecode(blocks, "utf-8"), maxlen=0)  # raises if it is not UTF-8 throughout
        return data.removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        raise DataError(
            f"the text is not in {encoding or WESTERN}; save it as CSV UTF-8, or name its code "
            "page with encoding="
        ) from None
    except (LookupError, ValueError):
        raise DataError(f"unknown encoding {shown(encoding)}; an example is 'cp1250'") from None


def _foreign_words(data: bytes) -> bytes:
    """Return the words that differ between code pages, which all the others would outvote."""
    lines = (line for line in io.BytesIO(b"" if data.isascii() else data) if not line.isascii())
    words = re.findall(rb"[\x40-\xff]{2,}", b"".join(islice(lines, SAMPLE_LINES)))
    return b"".join(word + b" " for word in dict.fromkeys(words) if not word.isascii())


def _require_western(data: bytes, confidences: dict[str | None, float]) -> None:
    western = data.decode(WESTERN, "replace")
    weighted: dict[str, float] = {}
    for page, confidence in confidences.items():
        if page is None:
            raise DataError("this is not a text file; save it as CSV UTF-8 or as .xlsx")
        if data.decode(page, "replace") == western:
            weighted.setdefault(WESTERN, confidence * WESTERN_WEIGHT)
        else:
            weighted[page] = confidence * (TURKISH_WEIGHT if page == "cp1254" else 1)
    likeliest = max(weighted, key=weighted.__getitem__)
    if likeliest != WESTERN:
        raise DataError(
            f"the text is not Unicode, and looks like code page {likeliest}; pass "
            f"encoding={likeliest!r} or the page that you know it has, or save it as CSV UTF-8"
        )
