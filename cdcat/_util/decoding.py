"""Bytes as text: Unicode and Windows-1252 are read, and other code pages must be named."""

import io
import re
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
MARGIN = 2  # another page must fit this many times better; chosen on lists of names
# Western spellings that chardet takes for other pages: Chloé, Niccolò, CAFÉ, m³, œuf, a hard space.
_USUAL = re.compile(
    rb"(?<=[A-Za-z])[\xe0\xe8\xe9\xec\xf2\xf9\xc9](?![@-Za-\xff])|\xa0|\x9c(?=u)"
    rb"|(?<![A-Za-z\x80-\xff]{2})(?<=[a-z])[\xb2\xb3]"
)


def page_of(data: bytes) -> str | None:
    """Return which of ASCII, Unicode and Windows-1252 a text is in."""
    import chardet

    pages = ("ascii", *UNICODE, WESTERN)
    found = chardet.detect(
        data, max_bytes=len(data) or 1, compat_names=False, include_encodings=pages
    )
    return found["encoding"]


def decoded(data: bytes, page: str | None) -> str:
    if page is None:
        raise DataError("this is not a text file; save it as CSV UTF-8 or as .xlsx")
    try:
        return data.decode(page)
    except UnicodeError:
        raise DataError(
            f"the text is not in {page}; save it as CSV UTF-8, or name its code page with encoding="
        ) from None
    except (LookupError, ValueError):
        raise DataError(f"unknown encoding {shown(page)}; an example is 'cp1250'") from None


def in_utf8(data: bytes, encoding: str | None = None) -> bytes:
    """Return a table's text as UTF-8. `encoding` is its code page, if it is not in Unicode."""
    if encoding is None and data.isascii() and b"\0" not in data:
        return data  # a large log is neither searched nor copied
    page = page_of(data)
    if page not in UNICODE and encoding is not None:
        page = encoding
    elif page not in UNICODE:
        _refuse_other_page(data)
    return decoded(data, page).encode("utf-8", "backslashreplace")


def _refuse_other_page(data: bytes) -> None:
    """Judge by the words that differ between code pages, which all the others would outvote."""
    import chardet

    lines = islice((line for line in io.BytesIO(data) if not line.isascii()), 20_000)
    words = dict.fromkeys(re.findall(rb"[@-\xff]{2,}", _USUAL.sub(b"", b"".join(lines))))
    sample = b"".join(word + b" " for word in words if not word.isascii())
    if not sample or b"\0" in data:
        return
    western = sample.decode(WESTERN, "replace")
    pages = (WESTERN, *OTHER_PAGES)
    fits = chardet.detect_all(sample, True, compat_names=False, include_encodings=pages)
    fits = [fit for fit in fits if fit["encoding"]]
    others = [fit for fit in fits if sample.decode(str(fit["encoding"]), "replace") != western]
    own = max((fit["confidence"] for fit in fits if fit not in others), default=0)
    is_turkish = re.search("(?i)[ðþý]", western)  # which chardet takes for Icelandic
    if others and (is_turkish or others[0]["confidence"] > MARGIN * own):
        page = others[0]["encoding"]
        raise DataError(
            f"the text is not Unicode, and looks like code page {page}; pass encoding={page!r}, "
            f"or encoding={WESTERN!r} if it is Western European, or save it as CSV UTF-8"
        )
    if re.search(rb"\xc3[\x80-\xbf]", sample):  # such as Ã© for é
        raise DataError("part of the text is not in utf-8, though the rest is; retype that part")
