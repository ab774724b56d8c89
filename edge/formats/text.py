"""Decoding and sanitising of the text in a file."""

import math
import re
import unicodedata

from edge.errors import FormatError

# "utf_16" requires a byte order mark. "latin_1" accepts any bytes, as in the trailer of a .sig.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]
_NO_BREAK_SPACE = "\u00a0"
_NUL_INTERLEAVED_TEXT = re.compile(r".{0,4}([\t-~]\0+){4}")


def decode_text(data: bytes) -> str:
    """Decode UTF-8 (with or without a byte order mark), UTF-16 or Windows-1252."""
    from charset_normalizer import from_bytes  # binary formats and the daemon do not need it

    # The library's plausibility score misjudges short tables: it reads UTF-8 "Ñoño" as
    # Windows-1252. A one-byte sample and no threshold leave the choice to strict decoding.
    # An XML declaration is ignored, because editors change the encoding without updating it.
    matches = from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    text = str(matches[0])
    if not text.strip():
        raise FormatError("the file is empty", "save it again")
    if _NUL_INTERLEAVED_TEXT.match(text):
        raise FormatError(
            "the text is in UTF-32, or in UTF-16 without a byte order mark", "save it as UTF-8"
        )
    return text


def sanitise_text(text: str) -> str:
    """Return `text` stripped, in NFC and without unprintable characters, so it is safe to print."""
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text.replace(_NO_BREAK_SPACE, " ")))
    return unicodedata.normalize("NFC", text.strip())
