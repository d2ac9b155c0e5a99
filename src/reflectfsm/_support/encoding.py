"""The encoding of a user's file, by chardet."""

import codecs
import io
import re
import sys
from collections.abc import Iterable
from itertools import islice

from .text import printable

# Those that spreadsheets and editors save in, for among all that it knows chardet picks rare ones.
_ALWAYS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"),
    *("utf-32-be", "cp1252", "cp932", "cp949", "gb18030", "big5hkscs"),
)
# These need evidence: on a letter or two it takes "£5" for Polish, and "à la" for Russian.
_OTHER_LATIN = ("cp1250", "cp1254", "cp1257", "mac-roman")
_OTHER_ALPHABETS = ("cp874", "cp1251", "cp1253", "cp1255", "cp1256")
_TELLING = re.compile(rb"[^\x01-\x7f]")
_ENOUGH_LINES = 2000


def encoding_of(lines: Iterable[bytes], name: object, named: str | None = None) -> str:
    """It says so when it takes another than UTF-8. Lines of plain ASCII would only mislead it."""
    if named:
        return checked_encoding(named)
    import chardet

    sample = b"".join(islice(filter(_TELLING.search, lines), _ENOUGH_LINES))
    sample = sample.replace(b"\r", b"\n")  # or a lone one would make it a Mac's
    letters = re.findall(rb"[\x80-\xff]", sample)
    candidates = _ALWAYS + _OTHER_LATIN * (len(letters) > 3 and len(set(letters)) > 2)
    candidates += _OTHER_ALPHABETS * bool(re.search(rb"[\x80-\xff]{3}", sample))
    options = {"include_encodings": candidates, "prefer_superset": True, "compat_names": False}
    found = chardet.detect(_without_strays(sample), **options)["encoding"]  # type: ignore[arg-type]
    if found is None:
        raise ValueError(f"{name} does not look like text. If it is, give its --encoding.")
    if not found.startswith("utf-8"):
        print(printable(f"{name} is read as {found}. --encoding names another."), file=sys.stderr)
    return found


def _without_strays(sample: bytes) -> bytes:
    """A pasted byte must cost its own line, and not garble all the UTF-8 around it."""
    sound = sample.decode(errors="ignore")
    letters = len(sound) - len(sound.encode("ascii", "ignore"))
    return sound.encode() if letters >= len(sample) - len(sound.encode()) else sample


def checked_encoding(named: str) -> str:
    try:
        b"a".decode(named, "ignore")
    except LookupError:
        raise ValueError(f"{named!r} is no encoding. Name one like utf-8 or cp1253.") from None
    return codecs.lookup(named).name


def decoded(data: bytes, name: object, named: str | None = None) -> tuple[str, str]:
    """The text, with any byte-order mark as its first character, and what encodes it back."""
    if data.startswith((b"%PDF-", b"{\\rtf")):  # whose own codes would pass for its text
        raise ValueError(f"{name} is a PDF or RTF document. Save it as plain text.")
    encoding = encoding_of(io.BytesIO(data), name, named).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # these two would write this machine's byte order
        encoding += "-be" if data.startswith((codecs.BOM_BE, codecs.BOM_UTF32_BE)) else "-le"
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{name}, line {line}: a byte is not {encoding}. Mend it, or give the --encoding."
        ) from None
