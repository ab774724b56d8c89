"""Install, upgrade and remove the appliance's system files. systemd/install.py calls this."""

import contextlib
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import click

import edge
from edge.appliance import store_key, system
from edge.appliance.errors import IncompatibleStoreError
from edge.appliance.service_user import run_as_service_user
from edge.cli.base import EXIT_ERROR, PATH_TYPE
from edge.common.files import is_existing_path, write_file_atomically
from edge.daemon.config import DEFAULT_CONFIG_PATH, read_config
from edge.errors import EXPECTED_ERRORS, PadsignError, describe_error

_ROOT_DIRECTORY = Path("/")
_UNIT_DIRECTORY = "usr/local/lib/systemd/system"
INSTALL_PATHS = {  # by name in systemd/
    "padsign-edge.service": f"{_UNIT_DIRECTORY}/padsign-edge.service",
    "padsign-edge.socket": f"{_UNIT_DIRECTORY}/padsign-edge.socket",
    "padsign-screen.socket": f"{_UNIT_DIRECTORY}/padsign-screen.socket",
    "padsign-tls.socket": f"{_UNIT_DIRECTORY}/padsign-tls.socket",
    "padsign-stick@.service": f"{_UNIT_DIRECTORY}/padsign-stick@.service",
    "padsign-kiosk.service": f"{_UNIT_DIRECTORY}/padsign-kiosk.service",
    "padsign.generator": f"{_UNIT_DIRECTORY}-generators/padsign",
    "padsign-edge": "usr/local/bin/padsign-edge",
    "70-padsign-pads.rules": "etc/udev/rules.d/70-padsign-pads.rules",
    "90-padsign-sticks.rules": "etc/udev/rules.d/90-padsign-sticks.rules",
    "padsign.modules": "etc/modules-load.d/padsign.conf",
    "padsign.sysusers": "etc/sysusers.d/padsign.conf",
}
_RETRY_REMEDY = "correct that, and run the installer again"


def install_system_files(source_directory: Path, root: Path, *, kiosk: bool) -> None:
    """Existing settings are kept. Files are read as text, which converts CRLF line endings."""
    for name, install_path in INSTALL_PATHS.items():
        _write_system_file(root / install_path, (source_directory / name).read_text())
    config_path = root / DEFAULT_CONFIG_PATH.relative_to("/")
    if not is_existing_path(config_path):
        _write_system_file(config_path, (source_directory / DEFAULT_CONFIG_PATH.name).read_text())
    if kiosk:
        text, match_count = re.subn(
            r"(?m)^[ \t]*kiosk\b.*", "kiosk = true", config_path.read_text()
        )
        _write_system_file(config_path, text if match_count else f"{text}\nkiosk = true\n")


def remove_system_files(root: Path) -> None:
    for install_path in INSTALL_PATHS.values():
        (root / install_path).unlink(missing_ok=True)


def _write_system_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file_atomically(path, text.encode(), private=False)
    path.chmod(0o755 if text.startswith("#!") else 0o644)


def _import_all_modules() -> None:
    """Check that this release imports, and write its bytecode, which the service cannot write."""
    for module in pkgutil.walk_packages(edge.__path__, "edge."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)


def install_appliance(source_directory: Path, *, kiosk: bool, use_tpm: bool) -> None:
    """Make the directory of this interpreter the current release."""
    click.echo("Checking that it loads...")
    _import_all_modules()
    read_config(None)
    system.SEALED_KEY_PATH.parent.mkdir(exist_ok=True)
    click.echo(f"The store key is {store_key.ensure_store_key(use_tpm=use_tpm)}.")

    release = Path(sys.prefix)
    if not is_existing_path(system.CURRENT_RELEASE_LINK):
        _activate_release(release, source_directory, kiosk=kiosk)
        return
    with _restore_previous_release_on_error():
        system.stop_units()  # The old daemon must not have the store open during migration.
        if system.is_paired():
            exit_status = run_as_service_user(["check-store"], store_key.unseal_store_key())
            if exit_status:
                raise IncompatibleStoreError
        _activate_release(release, source_directory, kiosk=kiosk)


@contextlib.contextmanager
def _restore_previous_release_on_error() -> Iterator[None]:
    """Restore the current release and its system files, unless the store has been migrated."""
    previous_release = system.CURRENT_RELEASE_LINK.resolve()
    paths = [_ROOT_DIRECTORY / path for path in INSTALL_PATHS.values()]
    paths.append(_ROOT_DIRECTORY / DEFAULT_CONFIG_PATH.relative_to("/"))
    previous_texts = {path: path.read_text() if is_existing_path(path) else None for path in paths}
    try:
        yield
    except BaseException:
        if system.CURRENT_RELEASE_LINK.resolve() != previous_release:
            system.stop_units()
            if _can_open_store(previous_release):
                _set_current_release(previous_release)
                _restore_files(previous_texts)
                click.echo("The previous release is restored.", err=True)
            else:
                click.echo("The new release stays: the old one cannot open the store.", err=True)
        with contextlib.suppress(PadsignError):  # Report the original error instead.
            system.restart_units()
        raise


def _restore_files(previous_texts: dict[Path, str | None]) -> None:
    """Write each text to its path. None stands for a file that did not exist."""
    for path, text in previous_texts.items():
        if text is None:
            path.unlink(missing_ok=True)
        elif path.read_text() != text:
            _write_system_file(path, text)
    os.sync()


def _can_open_store(release: Path) -> bool:
    python = str(release / "bin/python")
    return (
        not system.is_paired()
        or run_as_service_user(["status"], store_key.unseal_store_key(), python=python) == 0
    )


def _set_current_release(release: Path) -> None:
    os.sync()  # The release must be completely on disk before the link points to it.
    link = system.RELEASES_DIRECTORY / "next"
    link.unlink(missing_ok=True)
    link.symlink_to(release.name)
    link.replace(system.CURRENT_RELEASE_LINK)


def _activate_release(release: Path, source_directory: Path, *, kiosk: bool) -> None:
    _set_current_release(release)
    install_system_files(source_directory, _ROOT_DIRECTORY, kiosk=kiosk)
    system.run_program("systemd-sysusers", "padsign.conf", remedy=_RETRY_REMEDY)
    system.STATE_DIRECTORY.mkdir(exist_ok=True)
    system.STATE_DIRECTORY.chmod(0o700)
    system.run_program(
        "chown", "-R", f"{system.SERVICE_USER}:", system.STATE_DIRECTORY, remedy=_RETRY_REMEDY
    )
    system.run_program(
        "systemctl", "enable", "--no-reload", system.SERVICE_UNIT, remedy=_RETRY_REMEDY
    )
    os.sync()

    click.echo("Starting...")
    subprocess.run(("systemctl", "restart", "systemd-modules-load"), check=False)
    system.run_program("udevadm", "control", "--reload", remedy=_RETRY_REMEDY)
    subsystem_options = (f"--subsystem-match={name}" for name in ("hidraw", "tty", "usb"))
    system.run_program("udevadm", "trigger", *subsystem_options, remedy=_RETRY_REMEDY)
    system.restart_units()


def uninstall_appliance(*, erase: bool) -> None:
    system.stop_units()
    subprocess.run(
        ("systemctl", "disable", "--quiet", "--no-reload", system.SERVICE_UNIT), check=False
    )
    remove_system_files(_ROOT_DIRECTORY)
    data_directories = [system.STATE_DIRECTORY, system.SEALED_KEY_PATH.parent] if erase else []
    for directory in filter(is_existing_path, [*data_directories, system.RELEASES_DIRECTORY]):
        shutil.rmtree(directory)
    os.sync()
    system.run_program("systemctl", "daemon-reload", remedy="restart the computer")
    system.run_program("udevadm", "control", "--reload", remedy="restart the computer")


@click.command()
@click.argument("source_directory", type=PATH_TYPE)
@click.option("--kiosk", is_flag=True)
@click.option("--no-tpm", is_flag=True)
def main(source_directory: Path, kiosk: bool, no_tpm: bool) -> None:
    try:
        install_appliance(source_directory, kiosk=kiosk, use_tpm=not no_tpm)
    except EXPECTED_ERRORS as error:
        click.echo(f"error: {describe_error(error)}", err=True)
        sys.exit(EXIT_ERROR)
    click.echo(
        "padsign is installed and running, with this terminal's data as it was."
        if system.is_paired()
        else "padsign is installed. Next, insert a USB drive that `padsign push` wrote, and run:\n"
        "  sudo padsign-edge pair --name NAME"
    )


if __name__ == "__main__":
    main()
