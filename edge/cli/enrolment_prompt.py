"""The question that both command lines ask when an enrolment at a pad is incomplete."""

import sys
from typing import Literal

import click

from edge.enrolment.progress import MIN_REFERENCE_COUNT, REQUIRED_REFERENCE_COUNT, describe_progress

type IncompleteAction = Literal["continue", "store", "discard"]

accept_fewer_option = click.option(
    "--accept-fewer",
    is_flag=True,
    help=f"If the pad captures fewer than {REQUIRED_REFERENCE_COUNT} signatures, store "
    f"{MIN_REFERENCE_COUNT} or more.",
)


def is_interactive() -> bool:
    return sys.stdin.isatty()


def prompt_for_action(signature_count: int) -> IncompleteAction:
    actions: list[IncompleteAction] = ["continue", "store", "discard"]
    question = "Continue signing, store only these, or discard them?"
    if signature_count < MIN_REFERENCE_COUNT:
        actions.remove("store")
        question = "Continue signing, or discard them?"
    action: IncompleteAction = click.prompt(
        f"{describe_progress(signature_count)} taken. {question}",
        type=click.Choice(actions, case_sensitive=False),
        default="continue",
        err=True,
    )
    return action
