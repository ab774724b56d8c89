"""Commands on the workspace itself: init, settings, keys, backup, restore."""

from pathlib import Path

import click

from edge.cli.base import PATH_TYPE, json_option, read_secret
from edge.cli.output import print_diagnostic, print_result
from edge.plain_text import Lines
from edge.verification.policy import POLICY_THRESHOLDS
from trainer.cli.options import METHOD_CHOICE, workspace_option

_PASSPHRASE_VARIABLE = "PADSIGN_PASSPHRASE"


@click.command("init")
@workspace_option
@json_option
def create_workspace(workspace_directory: Path, as_json: bool) -> None:
    """Create a workspace and its keys. An existing workspace is not modified.

    \b
      padsign init
      padsign init --workspace /srv/padsign
    """
    from trainer.workspace.database import Workspace
    from trainer.workspace.keyring import get_keyring, initialise_workspace

    is_created = initialise_workspace(workspace_directory)
    with Workspace(workspace_directory) as workspace:
        fingerprint = get_keyring(workspace).fingerprint
    record = {
        "workspace": str(workspace_directory),
        "created": is_created,
        "fleet_fingerprint": fingerprint,
    }
    if is_created:
        summary = f"created a workspace at {workspace_directory}"
    else:
        summary = f"there is already a workspace at {workspace_directory}"
    print_result(record, as_json, Lines(summary, f"fleet's fingerprint: {fingerprint}"))


@click.command("settings")
@click.option("--method", type=METHOD_CHOICE, help="The verification method.")
@click.option(
    "--policy", type=click.Choice(list(POLICY_THRESHOLDS)), help="The decision threshold."
)
@click.option(
    "--refresh/--no-refresh",
    "adaptation_enabled",
    default=None,
    help="Template adaptation: whether terminals add signatures that they accept with high "
    "confidence to the user's templates.",
)
@click.option("--reset-calibration", is_flag=True, help="Restore the default calibration.")
@workspace_option
@json_option
def configure_settings(
    workspace_directory: Path, as_json: bool, reset_calibration: bool, **setting_options: object
) -> None:
    """Show or change the fleet's settings. A terminal receives them with its next update.

    \b
      padsign settings
      padsign settings --policy strict
    """
    from trainer.workspace.database import Workspace

    changes: dict[str, object] = {
        name: value for name, value in setting_options.items() if value is not None
    }
    if reset_calibration:
        changes["custom_calibration"] = None
    with Workspace(workspace_directory) as workspace:
        settings = workspace.update_settings(**changes) if changes else workspace.get_settings()
    record = {
        "method": settings.method,
        "policy": settings.policy,
        "refresh": settings.adaptation_enabled,
        "calibrated_on": settings.calibration.population,
    }
    print_result(record, as_json)


@click.group("keys")
def key_commands() -> None:
    """Rotate the online signing key, or move the root key off this computer."""


@key_commands.command("rotate")
@click.option(
    "--root", "root_key_path", type=PATH_TYPE, help="The root key's file, if it was moved."
)
@workspace_option
@json_option
def rotate_key(root_key_path: Path | None, workspace_directory: Path, as_json: bool) -> None:
    """Replace the online signing key. A terminal rejects the old key after its next update.

    \b
      padsign keys rotate
      padsign keys rotate --root /media/safe/root.key
    """
    from trainer.workspace import keyring
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        keyring.rotate_signing_key(workspace, root_key_path)
        signing_key = keyring.get_keyring(workspace).current_key
    record = {"everyday_fingerprint": signing_key.secret_keys.public_keys.fingerprint}
    text = (
        "the online signing key is replaced. "
        "Next: `padsign push` to every terminal, `padsign backup`"
    )
    print_result(record, as_json, text)


@key_commands.command("move-root")
@click.argument("destination", metavar="PATH", type=PATH_TYPE)
@workspace_option
@json_option
def move_root_key(destination: Path, workspace_directory: Path, as_json: bool) -> None:
    """Move the root key to PATH, a directory or a .key file. Only `keys rotate` needs the key.

    \b
      padsign keys move-root /media/safe
    """
    from trainer.workspace import keyring
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        key_path = keyring.move_root_key(workspace, destination)
    if key_path.stat().st_dev == workspace_directory.stat().st_dev:
        print_diagnostic(
            f"warning: {key_path} is on the workspace's own disk; is the other disk mounted?"
        )
    text = f"the root key is now only at {key_path} and in earlier backups; keep a second copy"
    print_result({"root_key": str(key_path)}, as_json, text)


@click.command("backup")
@click.argument("backup_path", metavar="FILE", type=PATH_TYPE)
@workspace_option
@json_option
def backup_workspace(backup_path: Path, workspace_directory: Path, as_json: bool) -> None:
    """Write the whole workspace to FILE, encrypted with a passphrase.

    It prompts for the passphrase unless PADSIGN_PASSPHRASE is set. It replaces an existing FILE
    only if that is an earlier backup of this workspace.

    \b
      padsign backup /media/disk/padsign.backup
    """
    from trainer.fleet.backup import create_backup
    from trainer.workspace.database import Workspace

    with Workspace(workspace_directory) as workspace:
        passphrase = read_secret("Passphrase", _PASSPHRASE_VARIABLE, twice=True)
        has_root_key = create_backup(workspace, backup_path, passphrase)
    text = f"wrote {backup_path}, {'with' if has_root_key else 'without'} the root key"
    print_result({"backup": str(backup_path), "root_key": has_root_key}, as_json, text)


@click.command("restore")
@click.argument("backup_path", metavar="FILE", type=PATH_TYPE)
@workspace_option
@json_option
def restore_workspace(backup_path: Path, workspace_directory: Path, as_json: bool) -> None:
    """Create the workspace from the backup FILE. Its terminals do not need to be paired again.

    It prompts for the passphrase unless PADSIGN_PASSPHRASE is set.

    \b
      padsign restore /media/disk/padsign.backup
    """
    from trainer.fleet.backup import restore_backup

    passphrase = read_secret("Passphrase", _PASSPHRASE_VARIABLE)
    restore_backup(backup_path, workspace_directory, passphrase)
    text = (
        f"restored to {workspace_directory}. Next: `padsign collect` on the USB drives that were "
        "last in use, which record later changes. `padsign push` then lists any that it would "
        "revert"
    )
    print_result({"workspace": str(workspace_directory)}, as_json, text)
