"""Assertions and polling for the stages."""

import time
from collections.abc import Callable

import click

TIMEOUT_S = 400  # allows for software emulation on a busy host


class CheckFailedError(click.ClickException):
    pass


def assert_condition(description: str, condition: object, details: object = "") -> None:
    """Print `description` if `condition` is true. Otherwise raise an error with `details`."""
    if not condition:
        raise CheckFailedError(f"check failed: {description}\n{details}")
    click.echo(f"  ok: {description}")


def wait_until[T](description: str, poll: Callable[[], T | None], interval_s: float = 0.5) -> T:
    """Call `poll` until its result is true, and return that result."""
    deadline_s = time.monotonic() + TIMEOUT_S
    while not (result := poll()):
        if time.monotonic() > deadline_s:
            raise CheckFailedError(f"timeout after {TIMEOUT_S} s of waiting for {description}")
        time.sleep(interval_s)
    return result
