"""`padsign-edge`. Each command imports what it needs when it runs, so that --help is fast."""

from pathlib import Path

import click

from edge.cli import maintenance, pads, requests, updates
from edge.cli.base import CommandGroup
from edge.cli.options import state_option


@click.group(cls=CommandGroup)
@click.version_option(package_name="padsign")
@state_option
def main(state_directory: Path) -> None:
    """The terminal: installs models from a USB drive, and verifies signatures from a pad.

    \b
    A new terminal:
      padsign-edge pair /media/usb --name terminal-1
      (on the desktop: padsign approve, padsign push)
      padsign-edge update /media/usb
      padsign-edge serve
    """


main.add_sections(
    {
        "Verification": [
            requests.run_serve_command,
            requests.run_verify_command,
            requests.run_enroll_command,
            requests.run_unlock_command,
            requests.run_override_command,
        ],
        "Maintenance": [
            updates.run_pair_command,
            updates.run_update_command,
            updates.run_drive_notice_command,
            maintenance.run_status_command,
            maintenance.run_audit_command,
            maintenance.run_doctor_command,
            maintenance.run_access_command,
            maintenance.run_revert_command,
            maintenance.run_check_store_command,
        ],
        "Pads": [pads.run_pads_command, pads.run_capture_command, pads.run_emulate_command],
    }
)
