"""Run a padsign-edge command with the service's user, state directory and store key."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from edge.appliance.system import SERVICE_ENVIRONMENT, SERVICE_USER, STORE_KEY_NAME


def get_runtime_directory() -> str:
    """Return a directory in memory that root owns.

    padsign-stick@.service cannot write to /run, so it sets PADSIGN_SCRATCH.
    """
    return os.environ.get("PADSIGN_SCRATCH", "/run")


def run_as_service_user(
    argv: Sequence[str],
    key: bytes | None = None,
    *,
    can_read_all_files: bool = False,
    python: str = sys.executable,
) -> int:
    """Return the exit status. `can_read_all_files` is for files that root names in `argv`."""
    command = ["setpriv", "--reuid", SERVICE_USER, "--regid", SERVICE_USER]
    command += ["--init-groups", "--no-new-privs"]
    if can_read_all_files:
        command += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    command += [python, "-I", "-m", "edge", *argv]
    with tempfile.TemporaryDirectory(
        prefix="padsign-key-", dir=get_runtime_directory()
    ) as credentials_directory:
        if key:
            key_path = Path(credentials_directory, STORE_KEY_NAME)
            key_path.touch(0o600)
            key_path.write_bytes(key)
            shutil.chown(key_path, SERVICE_USER)
        Path(credentials_directory).chmod(0o711)
        environment = SERVICE_ENVIRONMENT | os.environ
        environment |= {"CREDENTIALS_DIRECTORY": credentials_directory, "HOME": "/"}
        with subprocess.Popen(command, env=environment, umask=0o077) as child:
            try:
                child.wait()
            except KeyboardInterrupt:  # The child has received SIGINT too, and is cleaning up.
                child.wait()
            finally:
                child.kill()
    if child.returncode < 0:  # It was killed by a signal. Report that as a shell does.
        return 128 - child.returncode
    return child.returncode
