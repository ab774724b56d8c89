"""Each type of failure has its own class and code, so that no caller needs to read a message."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

from edge.daemon.error_responses import HTTP_STATUS_BY_CODE
from edge.errors import PadsignError
from tests.helpers.modules import list_product_classes

PROJECT_DIRECTORY = Path(__file__).parents[1]
SOURCE_DIRECTORIES = ("benchmarks", "edge", "firmware_bridge", "systemd", "tools", "trainer")


@pytest.fixture(scope="module")
def error_types():
    return [cls for cls in list_product_classes() if issubclass(cls, PadsignError)]


def is_base_error_construction(node):
    """Match both `PadsignError(...)` and `raise PadsignError`."""
    match node:
        case ast.Call(func=expression) | ast.Raise(exc=ast.expr() as expression):
            return getattr(expression, "id", getattr(expression, "attr", None)) == "PadsignError"
    return False


def test_every_error_class_defines_a_snake_case_code(error_types):
    invalid_types = [
        error_type
        for error_type in error_types
        if not re.fullmatch(r"[a-z][a-z0-9_]*", vars(error_type).get("code", ""))
    ]

    assert invalid_types == []


def test_error_codes_are_unique(error_types):
    types_by_code = defaultdict(list)
    for error_type in error_types:
        types_by_code[error_type.code].append(error_type)

    assert {code: types for code, types in types_by_code.items() if len(types) > 1} == {}


def test_every_api_error_code_belongs_to_a_class(error_types):
    assert HTTP_STATUS_BY_CODE.keys() <= {error_type.code for error_type in error_types}


def test_no_source_file_raises_the_base_error():
    locations = [
        f"{path.relative_to(PROJECT_DIRECTORY)}:{node.lineno}"
        for directory in SOURCE_DIRECTORIES
        for path in (PROJECT_DIRECTORY / directory).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if is_base_error_construction(node)
    ]

    assert locations == []
