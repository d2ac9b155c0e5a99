"""Detects the encoding of a user's file with chardet, and decodes it."""

import codecs
import io
import re
import sys
from collections.abc import Iterable
from itertools import islice

from .text import printable

# The encodings that spreadsheets and editors save in. Left to choose among all that it knows,
# chardet picks rare ones.
_COMMON = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"),
    *("utf-32-be", "cp1252", "cp932", "cp949", "gb18030", "big5hkscs"),
)
# These are considered only with enough evidence. From a letter or two, chardet takes "£5" for
# Polish and "à la" for Russian.
_OTHER_LATIN = ("cp1250", "cp1254", "cp1257", "mac-roman")
_OTHER_ALPHABETS = ("cp874", "cp1251", "cp1253", "cp1255", "cp1256")
_INFORMATIVE_BYTE = re.compile(rb"[^\x01-\x7f]")
_MAX_SAMPLE_LINES = 2000


def encoding_of(lines: Iterable[bytes], name: object, named: str | None = None) -> str:
    """Return the encoding `named`, or else the one detected in the lines of the file `name`.

    A notice goes to standard error if the detected encoding is not UTF-8.
    """
    if named:
        return checked_encoding(named)
    import chardet

    # Lines of plain ASCII would only mislead chardet.
    sample = b"".join(islice(filter(_INFORMATIVE_BYTE.search, lines), _MAX_SAMPLE_LINES))
    sample = sample.replace(b"\r", b"\n")  # chardet takes a lone carriage return for Mac Roman.
    letters = re.findall(rb"[\x80-\xff]", sample)
    candidates: tuple[str, ...] = _COMMON
    if len(letters) > 3 and len(set(letters)) > 2:
        candidates += _OTHER_LATIN
    if re.search(rb"[\x80-\xff]{3}", sample):
        candidates += _OTHER_ALPHABETS
    options = {"include_encodings": candidates, "prefer_superset": True, "compat_names": False}
    found = chardet.detect(_without_stray_bytes(sample), **options)["encoding"]  # type: ignore[arg-type]
    if found is None:
        raise ValueError(f"{name} does not look like text. If it is, give its --encoding.")
    if not found.startswith("utf-8"):
        notice = f"{name} is read as {found}. Use --encoding to change that."
        print(printable(notice), file=sys.stderr)
    return found


def _without_stray_bytes(sample: bytes) -> bytes:
    """Drop the invalid bytes from a sample that is mostly UTF-8.

    One pasted byte must spoil only its own line, and not garble all the text around it.
    """
    valid_text = sample.decode(errors="ignore")
    valid_bytes = valid_text.encode()
    non_ascii_count = len(valid_text) - len(valid_text.encode("ascii", "ignore"))
    stray_count = len(sample) - len(valid_bytes)
    return valid_bytes if non_ascii_count >= stray_count else sample


def checked_encoding(named: str) -> str:
    """Return the standard name of a text encoding, or raise `ValueError` if it is unknown."""
    try:
        b"a".decode(named, "ignore")
    except LookupError:
        raise ValueError(
            f"{named!r} is not an encoding. Use one such as utf-8 or cp1253."
        ) from None
    return codecs.lookup(named).name


def decoded(data: bytes, name: object, named: str | None = None) -> tuple[str, str]:
    """Return the text of the file `name`, and the encoding that turns it back into `data`.

    A byte-order mark stays in the text as its first character.
    """
    if data.startswith((b"%PDF-", b"{\\rtf")):  # Their markup would be mistaken for text.
        raise ValueError(f"{name} is a PDF or RTF document. Save it as plain text.")
    encoding = encoding_of(io.BytesIO(data), name, named).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # These would write this machine's byte order.
        encoding += "-be" if data.startswith((codecs.BOM_BE, codecs.BOM_UTF32_BE)) else "-le"
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{name}, line {line}: a byte is not {encoding}. Correct it, or give the --encoding."
        ) from None
