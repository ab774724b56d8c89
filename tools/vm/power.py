"""Cut the power during updates and verifications, and check the terminal's state afterwards."""

import json
import random
import secrets
import time
from collections import Counter
from typing import Any

import click

from tools.vm.checks import assert_condition, wait_until
from tools.vm.deployment import VmDeployment
from tools.vm.machine import CLIENT_SERIAL_PORT
from tools.vm.stages import has_receipt_warning

_MEMORY_CARD_WRITES_PER_S = 20
_WRITE_TIMEOUT_S = 30.0  # an operation has finished if it writes nothing for this long


class PowerCutTest:
    """A cut comes after a random fraction of the writes of the same, uninterrupted operation."""

    def __init__(self, deployment: VmDeployment, seed: int) -> None:
        self._deployment = deployment
        self._machine = deployment.machine
        self._rng = random.Random(seed)
        self._write_counts: dict[str, int] = {}  # by operation
        self._verdicts: list[dict[str, Any]] = []  # all that a client received

    def run(self, cut_count: int) -> None:
        self._machine.boot_guest()
        self._deployment.push_update(new_user_count=1)
        self._run_update()
        self._run_verification()
        outcome_counts: Counter[str] = Counter()
        for cut_number in range(1, cut_count + 1):
            click.echo(f"power cut {cut_number} of {cut_count}")
            self._machine.set_disk_write_rate(_MEMORY_CARD_WRITES_PER_S)
            if cut_number % 2:
                outcome_counts[self._check_interrupted_update()] += 1
            else:
                outcome_counts[self._check_interrupted_verification()] += 1
            self._run_update()
            self._run_verification()
        self._check_collected_verdicts()
        for outcome, count in sorted(outcome_counts.items()):
            click.echo(f"{count} x {outcome}")

    def _check_interrupted_update(self) -> str:
        """Return a description of the outcome."""
        deployment = self._deployment
        old_version = deployment.get_pushed_version()
        self._machine.attach_drive(deployment.push_update(new_user_count=2))
        self._kill_during_operation("update")
        self._check_recovery()
        installed_version = deployment.get_installed_version()
        new_version = deployment.get_pushed_version()
        label = "old" if installed_version == old_version else "new"
        assert_condition(
            f"the {label} update is completely installed",
            installed_version in (old_version, new_version),
            (old_version, installed_version, new_version),
        )
        return f"during an update: the {label} one was installed afterwards"

    def _check_interrupted_verification(self) -> str:
        """Return a description of the outcome. One cut in three follows the verdict immediately."""
        deployment = self._deployment
        request_id = secrets.token_hex(8)
        log_path = self._machine.client_log_path

        def has_complete_verdict() -> bool:
            text = log_path.read_text()
            return '"signed"' in text and text.endswith("\n")

        command = deployment.create_verify_command(request_id, max_attempts=1)
        self._machine.start_shell(f"{command} >{CLIENT_SERIAL_PORT}")
        if self._rng.random() < 1 / 3:
            wait_until("the verdict", has_complete_verdict, 0.002)
            self._machine.kill_guest()
        else:
            wait_until("the pad", lambda: "ready" in log_path.read_text(), 0.05)
            self._kill_during_operation("verification")
        complete_lines = log_path.read_text().split("\n")[:-1]
        events = map(json.loads, complete_lines)
        received_verdicts = [event for event in events if event["event"] == "verdict"]
        self._verdicts += received_verdicts
        self._check_recovery()
        assert_condition("the installed update is unchanged", deployment.is_up_to_date())
        stored_result = deployment.query_api(f"/v1/requests/{request_id}")
        deployment.push_update(new_user_count=1)
        if received_verdicts:
            assert_condition(
                "a repeated request returns the same signed verdict",
                [stored_result.get("signed")]
                == [verdict["signed"] for verdict in received_verdicts],
                stored_result,
            )
            return "after the client received a verdict: it was stored"
        outcome = "it was stored" if stored_result["event"] == "verdict" else "there was none"
        return f"before the client received a verdict: {outcome}"

    def _kill_during_operation(self, operation: str) -> None:
        fraction = self._rng.random() ** 2  # the commit is among the first writes
        total_count = self._write_counts[operation]
        target_count = 1 + int(fraction * total_count)
        start_count = self._machine.count_writes()
        write_count = 0
        last_write_s = time.monotonic()
        while write_count < target_count:
            if write_count and time.monotonic() - last_write_s >= _WRITE_TIMEOUT_S:
                break
            time.sleep(0.005)
            current_count = self._machine.count_writes() - start_count
            if current_count > write_count:
                write_count = current_count
                last_write_s = time.monotonic()
        self._machine.kill_guest()
        click.echo(f"  cut at write {write_count} of about {total_count} of the {operation}")

    def _check_recovery(self) -> None:
        self._machine.boot_guest()
        output = self._machine.run_shell("systemctl show -p ActiveState -p NRestarts padsign-edge")
        is_running = set(output.split()) == {"ActiveState=active", "NRestarts=0"}
        assert_condition("the service starts at boot", is_running, output)
        (audit,) = self._deployment.query_edge("audit")
        assert_condition("the audit log is intact", not audit["problems"], audit)

    def _run_update(self) -> None:
        """Apply the drive, which may have been attached during the cut, and collect from it."""
        deployment = self._deployment
        self._machine.run_shell("sync")
        start_count = self._machine.count_writes()
        self._machine.attach_drive(deployment.drive_image.path)
        notice = deployment.wait_for_drive_notice()
        self._write_counts.setdefault("update", self._machine.count_writes() - start_count)
        is_applied = notice["phase"] == "done" and deployment.is_up_to_date()
        assert_condition("the next update is applied", is_applied, notice)
        assert_condition("its receipt is written", not has_receipt_warning(notice), notice)
        deployment.remove_drive()
        deployment.collect_uploads()

    def _run_verification(self) -> None:
        deployment = self._deployment
        deployment.connect_pad("hid", deployment.generate_probes())
        self._machine.run_shell("sync")
        start_count = self._machine.count_writes()
        verdict = deployment.request_verification(secrets.token_hex(8))
        self._write_counts.setdefault("verification", self._machine.count_writes() - start_count)
        assert_condition("its new user is accepted", verdict.get("decision") == "accept", verdict)
        self._verdicts.append(verdict)
        self._machine.run_shell("sync")

    def _check_collected_verdicts(self) -> None:
        deployment = self._deployment
        self._machine.attach_drive(deployment.push_update())
        deployment.wait_for_drive_notice()
        deployment.remove_drive()
        deployment.collect_uploads()
        deployment.check_collected_audit_log()
        missing_ids = [
            verdict["id"] for verdict in self._verdicts if not deployment.is_collected(verdict)
        ]
        description = f"it contains all {len(self._verdicts)} verdicts that a client received"
        assert_condition(description, not missing_ids, missing_ids)
