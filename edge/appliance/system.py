"""The appliance's paths and unit names, and its calls to system programs."""

import subprocess
from pathlib import Path

from edge.appliance.errors import ProgramFailedError
from edge.common.files import is_existing_path

SERVICE_USER = "padsign"
RELEASES_DIRECTORY = Path("/opt/padsign")
CURRENT_RELEASE_LINK = RELEASES_DIRECTORY / "current"
STATE_DIRECTORY = Path("/var/lib/padsign")
SOCKET_PATH = Path("/run/padsign/padsign.sock")
SEALED_KEY_PATH = Path("/etc/padsign/store-key.cred")
STORE_KEY_NAME = "store-key"

SERVICE_UNIT = "padsign-edge.service"
KIOSK_UNIT = "padsign-kiosk.service"
SOCKET_UNITS = {"screen": "padsign-screen.socket", "tls": "padsign-tls.socket"}
SERVICE_ENVIRONMENT = {"PADSIGN_STATE": str(STATE_DIRECTORY), "PADSIGN_SOCKET": str(SOCKET_PATH)}


def run_program(*command: str | Path, remedy: str, stdin_bytes: bytes = b"") -> bytes:
    """Return the standard output of `command`. If it fails, raise its standard error."""
    result = subprocess.run(command, input=stdin_bytes, capture_output=True, check=False)
    if result.returncode:
        stderr = " ".join(result.stderr.decode(errors="replace").split()).rstrip(".")
        raise ProgramFailedError(f"{command[0]} failed ({stderr})", remedy)
    return result.stdout


def is_paired() -> bool:
    return is_existing_path(STATE_DIRECTORY / "terminal.sqlite")


def stop_units() -> None:
    """Stop the sockets too, which would otherwise restart the daemon. Absent units are ignored."""
    units = (
        KIOSK_UNIT,
        "padsign-stick@*.service",
        *SOCKET_UNITS.values(),
        "padsign-edge.socket",
        SERVICE_UNIT,
    )
    subprocess.run(("systemctl", "stop", *units), stderr=subprocess.DEVNULL, check=False)


def restart_units() -> None:
    """Restart the units with the current settings. Before pairing, systemd starts none."""
    remedy = "see `sudo padsign-edge doctor` and `journalctl -b -u 'padsign*'`"
    stop_units()
    run_program("systemctl", "daemon-reload", remedy=remedy)
    run_program("systemctl", "start", SERVICE_UNIT, remedy=remedy)
