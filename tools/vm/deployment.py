"""A desktop on the host, a USB drive image, and a terminal in the virtual machine."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from edge.signature import Signature
from tools.desktop import DesktopDeployment
from tools.vm.checks import assert_condition, wait_until
from tools.vm.drive_image import DriveImage
from tools.vm.machine import VirtualMachine
from trainer.synthetic import SyntheticSubject

API_CURL = "curl -sSN --unix-socket /run/padsign/padsign.sock"
SCREEN_EVENTS_COMMAND = (
    'curl -sN -H "Authorization: Bearer $(cat /var/lib/padsign/screen-token)" '
    "http://127.0.0.1:8740/events"
)
_PROBES_PER_BOOT = 8
# Copies stdin to stdout, and triggers the emulated pad whenever the daemon is ready for a capture.
_PAD_TRIGGER_SCRIPT = """while read -r line; do
    echo "$line"; case $line in *'"ready"'* | 'Sign on'*) echo >/run/pad-trigger ;; esac
done"""


class StageProgress(msgspec.Struct):
    """The state that later stages need, also in a later run."""

    user_count: int = 0
    update_serial: int = 0
    last_sample_index: int = 100  # a repeated sample would be detected as a replay


def add_pad_trigger(command: str) -> str:
    """Return a pipeline that runs `command`, and plays the next probe whenever it is asked for."""
    return f"{command} 2>&1 | {_PAD_TRIGGER_SCRIPT}"


class VmDeployment:
    def __init__(self, machine: VirtualMachine) -> None:
        self.machine = machine
        self.directory = machine.directory
        self.desktop = DesktopDeployment(self.directory / "desktop")
        self.drive_image = DriveImage(self.directory / "drive.img")
        self.progress = StageProgress()
        self._progress_path = self.directory / "progress.json"
        if self._progress_path.exists():
            self.progress = msgspec.json.decode(
                self._progress_path.read_bytes(), type=StageProgress
            )

    def _save_progress(self) -> None:
        self._progress_path.write_bytes(msgspec.json.encode(self.progress))

    @property
    def newest_user(self) -> str:
        return f"user-{self.progress.user_count}"

    def push_update(self, *, new_user_count: int = 0, image: DriveImage | None = None) -> Path:
        """Enrol and train new users, write an update to `image`, and return the image's path."""
        for _ in range(new_user_count):
            self.progress.user_count += 1
            subject = SyntheticSubject(self.progress.user_count)
            references = [subject.generate_genuine(index) for index in range(5)]
            self.desktop.enrol_user(self.newest_user, references)
        self.desktop.train_models()
        self.progress.update_serial = self.desktop.push_update("--json").records[0]["update"]
        self._save_progress()
        return (image or self.drive_image).write_files(self.desktop.drive_directory)

    def collect_uploads(self) -> None:
        """Collect from the drive image, which must be detached."""
        self.drive_image.extract_files(self.desktop.drive_directory)
        self.desktop.collect_uploads()

    def check_collected_audit_log(self) -> None:
        audit = self.desktop.query_trainer("audit")
        assert_condition(
            "the collected audit log has an intact chain", not audit["problems"], audit
        )

    def is_collected(self, verdict: dict[str, Any]) -> bool:
        """`verdict` must be an accept, because check-verdict exits with status 1 for a reject."""
        return bool(self.desktop.query_trainer("check-verdict", verdict["signed"])["collected"])

    def query_edge(self, arguments: str) -> list[dict[str, Any]]:
        """Run padsign-edge with sudo and --json, and return its records."""
        stdout = self.machine.run_shell(f"sudo padsign-edge {arguments} --json")
        return list(map(json.loads, stdout.splitlines()))

    def query_api(self, path: str) -> dict[str, Any]:
        return dict(json.loads(self.machine.run_shell(f"{API_CURL} http://padsign{path}")))

    def get_health(self) -> dict[str, Any]:
        return self.query_api("/v1/health")

    def get_pushed_version(self) -> tuple[int, int]:
        """Return the serial and the user count of the last update that was pushed."""
        return self.progress.update_serial, self.progress.user_count

    def get_installed_version(self) -> tuple[int, int]:
        health = self.get_health()
        return health["update"], health["users"]

    def is_up_to_date(self) -> bool:
        return self.get_installed_version() == self.get_pushed_version()

    def wait_for_drive_notice(self, pattern: str = '"pull": *true') -> dict[str, Any]:
        """Return the screen's first drive notice that matches `pattern`.

        The default matches the notice that the drive can be removed.
        """
        quoted_pattern = shlex.quote(f'"stick".*{pattern}')
        script = f"exec < <(exec {SCREEN_EVENTS_COMMAND} 2>&-); grep -m1 {quoted_pattern}; kill $!"
        return dict(json.loads(self.machine.run_shell(script)))

    def remove_drive(self) -> None:
        """Detach the drive, and wait until its systemd unit has stopped."""
        self.machine.detach_drive()
        self.machine.retry_shell("! systemctl list-units 'padsign-stick@*' | grep padsign-stick")

    def generate_probes(self, count: int = _PROBES_PER_BOOT) -> list[Signature]:
        """Return unused genuine signatures of the newest user."""
        self.progress.last_sample_index += count
        self._save_progress()
        subject = SyntheticSubject(self.progress.user_count)
        last_index = self.progress.last_sample_index
        return [subject.generate_genuine(last_index - offset) for offset in range(count)]

    def upload_probes(self, probes: Sequence[Signature]) -> None:
        """Copy `probes` to /run/ink in the guest, where only root can read them."""
        self.machine.run_shell("rm -rf /run/ink; mkdir -m 700 /run/ink")
        paths = self.desktop.write_signatures("ink", probes, digit_count=3)
        self.machine.copy_files(paths, "/run/ink")

    def connect_pad(self, driver_name: str, probes: Sequence[Signature]) -> None:
        """Create a uhid pad that plays the next probe for each line in /run/pad-trigger."""
        self.upload_probes(probes)
        emulate_command = (
            f"exec padsign-edge emulate --uhid --driver {driver_name} /run/ink/* <>/run/pad-trigger"
        )
        self.machine.run_shell(
            "rm -f /run/pad-trigger; mkfifo /run/pad-trigger; "
            f"systemd-run -G -u pad sh -c '{emulate_command}'"
        )
        self.wait_for_pad(connected=True)

    def disconnect_pad(self) -> None:
        self.machine.run_shell("systemctl stop pad")
        self.wait_for_pad(connected=False)

    def wait_for_pad(self, *, connected: bool) -> None:
        wait_until("the pad", lambda: self.get_health()["pad"]["connected"] == connected, 1)

    def create_verify_command(self, request_id: str, *, max_attempts: int = 3) -> str:
        """Return a shell command that verifies the newest user through the API."""
        body = json.dumps({"user": self.newest_user, "id": request_id, "tries": max_attempts})
        url = "http://padsign/v1/verifications?ink=false"
        return add_pad_trigger(f"{API_CURL} '{url}' -d '{body}'")

    def request_verification(self, request_id: str, *, max_attempts: int = 3) -> dict[str, Any]:
        command = self.create_verify_command(request_id, max_attempts=max_attempts)
        return dict(json.loads(self.machine.run_shell(command).splitlines()[-1]))
