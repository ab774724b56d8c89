"""User ids and the names of terminals, groups and supervisors: any script, one normal form."""

import re
import unicodedata

from edge.errors import PadsignError

MAX_NAME_CHARACTERS = 200
# PRECIS admits these as symbols, but fonts draw nothing for them.
_BLANK_SYMBOLS = "\N{BRAILLE PATTERN BLANK}\N{MUSICAL SYMBOL NULL NOTEHEAD}"
_BLANKS_TO_SPACES = str.maketrans(dict.fromkeys(_BLANK_SYMBOLS, " "))
_NON_ASCII_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")  # from spreadsheets


class InvalidNameError(PadsignError):
    code = "invalid_name"


def normalise_name(text: str) -> str:
    """Return the stored form: Unicode NFC, with ASCII spaces, and none at either end.

    This is for lookups, so it admits every name that format 1 could store. A new name must also
    pass `validate_new_name`.
    """
    name = unicodedata.normalize("NFC", _NON_ASCII_SPACES.sub(" ", text).strip())
    is_unprintable = any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in name)
    if not 0 < len(name) <= MAX_NAME_CHARACTERS or is_unprintable:
        raise InvalidNameError(
            f"{text[:40]!r} cannot be a name",
            f"use 1 to {MAX_NAME_CHARACTERS} printable characters",
        )
    return name


def validate_new_name(name: str) -> None:
    """Raise InvalidNameError unless `name` is visible and in PRECIS FreeformClass (RFC 8264)."""
    if name.isascii():  # The class has every printable ASCII character, and loads slowly.
        return
    from precis_i18n import get_profile

    try:
        get_profile("FreeFormClass").enforce(name)
    except UnicodeEncodeError as error:
        raise _create_character_error(name, error.start) from None
    for index, character in enumerate(name):
        if character in _BLANK_SYMBOLS:
            raise _create_character_error(name, index)


def _create_character_error(name: str, index: int) -> InvalidNameError:
    character = name[index]
    description = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
    return InvalidNameError(
        f"{name!r} cannot be a new name: its character {index + 1}, {description}, is "
        "invisible or not allowed at that position",
        "type the name without it",
    )


def get_comparison_key(name: str) -> str:
    """Return a string that is equal for ids that differ only in case, width or invisible parts.

    Two ids with the same key are in conflict. Keys are stored, so a change needs a migration.
    """
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    visible = "".join(char for char in folded if unicodedata.category(char) != "Cf")
    return " ".join(visible.translate(_BLANKS_TO_SPACES).split())
