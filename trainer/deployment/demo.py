"""`padsign demo`: enrolment to verification, with synthetic subjects and an emulated pad."""

import json
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import override

from edge.daemon.prompts import SIGN_PROMPT
from edge.pad import EmulatedPad
from edge.signature import Signature
from trainer.deployment.runners import EDGE_PROGRAM, SubprocessRunner
from trainer.deployment.steps import Deployment
from trainer.synthetic import SyntheticSubject

_SEEDS_BY_USER = {"ada": 1, "bo": 2, "chen": 3}
_REFERENCE_COUNT = 5


class DemoDeployment(Deployment):
    """Runs subprocesses, and passes each command line and its output to `print_line`."""

    def __init__(
        self,
        directory: Path,
        print_line: Callable[[str], None] = lambda _: None,
        program_argv: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        # PADSIGN_SOCKET would direct the commands to the daemon of a real terminal.
        environment = os.environ | {"PADSIGN_SOCKET": ""}
        runner = SubprocessRunner(directory, program_argv or {}, environment, print_line)
        super().__init__(directory, runner)
        self._print_line = print_line

    @override
    def expect_line(self, process: subprocess.Popen[str], prefix: str) -> str:
        line = super().expect_line(process, prefix)
        self._print_line(line)
        return line

    def verify_signature(
        self, pad: EmulatedPad, user_name: str, probe: Signature
    ) -> dict[str, object]:
        """Request a verification from the daemon, play `probe` on `pad`, and return the result."""
        arguments = ("verify", user_name, "--tries", "1", "--json")
        with self.start_command(EDGE_PROGRAM, *arguments) as process:
            self.expect_line(process, SIGN_PROMPT)
            pad.play(probe)
            return dict(json.loads(self.expect_line(process, "{")))


def run_demo(directory: Path, print_line: Callable[[str], None]) -> dict[str, object]:
    """Return the decisions on a genuine signature and on a forgery."""
    deployment = DemoDeployment(directory, print_line)
    subjects = {user_name: SyntheticSubject(seed) for user_name, seed in _SEEDS_BY_USER.items()}
    references_by_user = {
        user_name: [subject.generate_genuine(index) for index in range(_REFERENCE_COUNT)]
        for user_name, subject in subjects.items()
    }
    print_line("Three synthetic users have signed five times each.")
    deployment.deploy_users(references_by_user)
    genuine_probe = subjects["ada"].generate_genuine(_REFERENCE_COUNT, session=1)
    forged_probe = subjects["ada"].generate_forgery(0)
    with EmulatedPad("topaz") as pad, deployment.run_daemon(pad):
        print_line("\nWeeks later, Ada signs on the (emulated) Topaz pad.")
        genuine_result = deployment.verify_signature(pad, "ada", genuine_probe)
        print_line("\nThen a forger signs, who has practised her signature.")
        forgery_result = deployment.verify_signature(pad, "ada", forged_probe)
    return {"genuine": genuine_result["decision"], "forgery": forgery_result["decision"]}
