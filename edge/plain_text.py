"""Escaping for plain output, so that a value can neither forge a line nor control a terminal."""

import re
import unicodedata
from typing import Self

_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]")
_ESCAPED_CATEGORIES = ("Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp")
# The grapheme joiner and the Hangul fillers are invisible, although they are a mark and letters.
_INVISIBLE_CHARACTERS = "\u034f\u115f\u1160\u3164\uffa0"
# Arabic and Syriac number signs are visible, although they are format characters.
_VISIBLE_FORMAT_CHARACTERS = re.compile("[\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2]")
# Persian, Indic scripts, Mongolian and emoji are spelt with these, after a letter, mark or symbol.
_JOINERS = "\u200c\u200d\u180e"
_JOINABLE_CATEGORIES = ("Lo", "Mn", "Mc", "So", "Sk")
_VARIATION_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")


class Lines(str):
    """Text of several lines. `escape_text` keeps only the line breaks between `lines`."""

    lines: tuple[str, ...]

    def __new__(cls, *lines: str) -> Self:
        text = super().__new__(cls, "\n".join(lines))
        text.lines = lines
        return text

    def __getnewargs__(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.lines


def escape_text(text: str) -> str:
    """Replace line breaks, control characters and invisible characters with backslash escapes."""
    if isinstance(text, Lines):
        return "\n".join(map(escape_text, text.lines))
    return _NOT_PRINTABLE_ASCII.sub(_escape_character, text)


def _escape_character(match: re.Match[str]) -> str:
    character = match[0]
    previous_character = match.string[match.start() - 1] if match.start() else " "
    if _is_readable(character, previous_character):
        return character
    return character.encode("unicode_escape").decode()


def _is_readable(character: str, previous_character: str) -> bool:
    if character in _JOINERS or _VARIATION_SELECTORS.match(character):
        previous_category = unicodedata.category(previous_character)
        return not previous_character.isascii() and previous_category in _JOINABLE_CATEGORIES
    if _VISIBLE_FORMAT_CHARACTERS.match(character):
        return True
    is_escaped_category = unicodedata.category(character) in _ESCAPED_CATEGORIES
    return not is_escaped_category and character not in _INVISIBLE_CHARACTERS
