import errno
import sqlite3

import pytest

from edge.daemon.error_responses import to_error_event
from edge.errors import CorruptModelError
from edge.pad import DotOnlyError, PadUnavailableError
from edge.service.errors import LockoutDelayError


@pytest.mark.parametrize(
    ("error", "expected_code"),
    [
        (PadUnavailableError("no pad"), "no_pad"),
        (DotOnlyError("a dot"), "unusable"),
        (OSError(errno.ENOSPC, "No space left on device"), "disk_full"),
        (OSError(errno.EIO, "Input/output error"), "failed"),
        (CorruptModelError("truncated"), "failed"),
        (KeyError("a bug"), "failed"),
    ],
)
def test_error_gets_nearest_documented_code(error, expected_code):
    assert to_error_event(error).code == expected_code


def test_full_database_gets_disk_full_code():
    connection = sqlite3.connect(":memory:")
    connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError) as error_info:
        connection.execute("CREATE TABLE entries (data)")
    connection.close()

    assert to_error_event(error_info.value).code == "disk_full"


def test_lockout_delay_is_rounded_up_to_seconds():
    assert to_error_event(LockoutDelayError("ada", 29.2)).retry_after_s == 30
