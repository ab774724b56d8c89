import importlib
import re
import typing

import pytest

from edge.errors import InvalidArgumentError, PadsignError
from trainer.admin_ui.error_messages import (
    ERROR_REMEDIES,
    WARNING_REMEDIES,
    format_ui_error,
    format_ui_warning,
)
from trainer.fleet.errors import FleetWarning, WarningCode
from trainer.workspace.errors import UserAlreadyEnrolledError


def list_error_codes(error_type):
    codes = [error_type.code]
    for subclass in error_type.__subclasses__():
        codes += list_error_codes(subclass)
    return codes


def test_every_error_remedy_has_existing_code():
    importlib.import_module("trainer.admin_ui.app")  # Defines every error that the UI can meet.

    assert set(ERROR_REMEDIES) - set(list_error_codes(PadsignError)) == set()


def test_every_warning_remedy_has_existing_code():
    assert set(WARNING_REMEDIES) - set(typing.get_args(WarningCode.__value__)) == set()


@pytest.mark.parametrize("remedy", [*ERROR_REMEDIES.values(), *WARNING_REMEDIES.values()])
def test_ui_remedy_names_no_option_or_command(remedy):
    assert not re.search(r"(^|\s)--?\w|`|padsign", remedy)


def test_error_with_listed_code_gets_ui_remedy_and_unchanged_cause():
    error = UserAlreadyEnrolledError("add --replace to discard those")

    assert format_ui_error(error) == f"{error.cause}; {ERROR_REMEDIES[error.code]}"


def test_error_with_unlisted_code_keeps_its_remedy():
    assert format_ui_error(InvalidArgumentError("cause", "remedy")) == "cause; remedy"


@pytest.mark.parametrize(
    ("code", "expected_message"),
    [("disputed_erasures", "cause; see Terminals"), ("models_repaired", "cause; remedy")],
)
def test_warning_gets_ui_remedy_only_if_code_is_listed(code, expected_message):
    assert format_ui_warning(FleetWarning(code, "cause", "remedy")) == expected_message
