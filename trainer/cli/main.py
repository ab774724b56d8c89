"""`padsign`: the desktop's command line."""

from pathlib import Path

import click

from edge.cli.base import CommandGroup
from trainer.cli import (
    admin_ui,
    audit,
    bundle,
    demo,
    enrolments,
    evaluation,
    files,
    fleet,
    report,
    supervisors,
    user_status,
    users,
    workspace,
)
from trainer.cli.options import workspace_option


@click.group("padsign", cls=CommandGroup)
@click.version_option(package_name="padsign")
@workspace_option
def main(**_: Path) -> None:
    """The desktop: enrols users, trains their models, and writes USB drives for terminals.

    \b
    Try it:           padsign demo
    In a browser:     padsign desk
    A first fleet:    padsign init; padsign enroll; padsign train; padsign push DRIVE
                      (on the terminal: padsign-edge pair)
                      padsign approve; padsign push DRIVE
    From then on:     padsign enroll; padsign train; padsign push DRIVE
    """


main.add_sections(
    {
        "Setup": [
            demo.run_demo_command,
            admin_ui.start_admin_ui,
            workspace.create_workspace,
            workspace.configure_settings,
            bundle.create_bundle,
        ],
        "Users": [
            users.enrol_users,
            users.print_users,
            users.train_users,
            users.verify_signatures,
            report.write_report,
            user_status.lock_user,
            user_status.unlock_user,
            user_status.revert_adaptation,
            user_status.configure_legal_hold,
            user_status.erase_users,
        ],
        "Fleet": [
            fleet.push_to_drive,
            fleet.collect_from_drive,
            fleet.print_fleet,
            fleet.approve_pairing_request,
            fleet.revoke_terminal,
            fleet.configure_groups,
            supervisors.supervisor_commands,
            enrolments.list_enrolments,
            enrolments.accept_enrolments,
            enrolments.decline_enrolments,
            audit.check_audit_logs,
            audit.export_entry_signature,
            audit.check_signed_decision,
        ],
        "Keys and backups": [
            workspace.key_commands,
            workspace.backup_workspace,
            workspace.restore_workspace,
        ],
        "Files and evaluation": [
            files.inspect_file,
            files.convert_file,
            evaluation.evaluate_corpus,
            evaluation.calibrate_methods,
        ],
    }
)
