"""Search for users by any substring of their id."""

import re
import threading
import unicodedata
from typing import NamedTuple

from trainer.workspace.database import Workspace
from trainer.workspace.users import count_users_up_to, get_max_user_row_id, list_user_names_after

# The accents of Latin, Greek and Cyrillic. In other scripts, combining marks are significant.
_COMBINING_ACCENTS = re.compile("[\u0300-\u036f]")


def normalise_search_text(text: str) -> str:
    """Remove differences in letter case, Unicode normalisation, accents and the Turkish i."""
    folded_text = unicodedata.normalize("NFKD", text).casefold()
    decomposed_text = unicodedata.normalize("NFKD", folded_text)
    unaccented_text = _COMBINING_ACCENTS.sub("", decomposed_text)
    return unaccented_text.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")


class _IndexEntry(NamedTuple):
    search_text: str
    user_name: str


class UserSearchIndex:
    """An in-memory index of all user ids, because SQLite folds letter case only for ASCII."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: list[_IndexEntry] = []  # Sorted.
        self._max_row_id = 0

    def search_users(self, workspace: Workspace, query: str) -> list[str]:
        """Return the ids that contain every term of `query`, those that start with it first."""
        entries = self._refresh_entries(workspace)
        normalised_query = normalise_search_text(query).strip()
        if normalised_query:
            for term in set(normalised_query.split()):
                entries = [entry for entry in entries if term in entry.search_text]
            entries.sort(key=lambda entry: not entry.search_text.startswith(normalised_query))
        return [entry.user_name for entry in entries]

    def _refresh_entries(self, workspace: Workspace) -> list[_IndexEntry]:
        """Row ids are never reused, so the row count and the maximum id reveal every change."""
        with self._lock, workspace.open_transaction(writing=False):
            if count_users_up_to(workspace, self._max_row_id) != len(self._entries):
                self._entries = []
                self._max_row_id = 0
            new_names = list_user_names_after(workspace, self._max_row_id)
            if new_names:
                new_entries = [_IndexEntry(normalise_search_text(name), name) for name in new_names]
                self._entries = sorted(self._entries + new_entries)
                self._max_row_id = get_max_user_row_id(workspace)
            return self._entries
