"""Each command is killed, or finds the disk full, at each of its writes in turn."""

import _sqlite3
import ctypes
import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest

from edge.storage.state import TerminalState
from tests.helpers.fleet import USER, apply_drive_update, verify_genuine
from trainer.synthetic import SyntheticSubject
from trainer.workspace.database import Workspace

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="forks, and hooks SQLite's system calls"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
PWRITE_TYPE = ctypes.CFUNCTYPE(
    *(ctypes.c_ssize_t, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64),
    use_errno=True,
)
SET_SYSTEM_CALL_TYPE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, PWRITE_TYPE)
SET_SYSTEM_CALL_INDEX = 18  # of xSetSystemCall in sqlite3_vfs, SQLite's own hook for such tests
WAL_FRAME_HEADER_BYTES = 24
COUNTED_TABLES = "users signatures members changes untrained models audit enrolments"


def install_write_hook(is_disk_full):
    """Call `is_disk_full()` before each of SQLite's writes, and each durable one of Python's.

    Return the C callback, to which the caller must keep a reference.
    """
    sqlite_library = ctypes.CDLL(_sqlite3.__file__)
    sqlite_library.sqlite3_vfs_find.restype = ctypes.POINTER(ctypes.c_void_p)
    vfs = sqlite_library.sqlite3_vfs_find(None)
    set_system_call = SET_SYSTEM_CALL_TYPE(vfs[SET_SYSTEM_CALL_INDEX])
    libc_pwrite = PWRITE_TYPE(("pwrite64", ctypes.CDLL(None)))

    def write_unless_full(descriptor, data, byte_count, offset):
        # A frame's header is written with its page, and the WAL index a byte at a time.
        if byte_count > WAL_FRAME_HEADER_BYTES and is_disk_full():
            ctypes.set_errno(errno.ENOSPC)
            return -1
        return libc_pwrite(descriptor, data, byte_count, offset)

    def wrap_function(function, *, needs_space):
        def call_unless_full(*arguments, **options):
            if is_disk_full() and needs_space:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return function(*arguments, **options)

        return call_unless_full

    os.fsync = wrap_function(os.fsync, needs_space=True)
    os.replace = wrap_function(os.replace, needs_space=True)
    os.unlink = wrap_function(os.unlink, needs_space=False)
    callback = PWRITE_TYPE(write_unless_full)
    for name in (b"pwrite", b"pwrite64"):
        set_system_call(vfs, name, callback)
    return callback


def run_with_fault(run_command, fault, allowed_write_count):
    """Run a command in a child process. Return whether it reached the write that fails."""
    if child_pid := os.fork():
        exit_status = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
        assert exit_status in (0, 1, -signal.SIGKILL), "the command ended with a traceback"
        return exit_status != 0
    write_count = 0

    def is_disk_full():
        nonlocal write_count
        write_count += 1
        if write_count > allowed_write_count and fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        return write_count > allowed_write_count

    exit_status = 2
    try:
        _callback = install_write_hook(is_disk_full)
        run_command(status=None)
        exit_status = int(write_count > allowed_write_count)
    finally:
        os._exit(exit_status)


def read_workspace_state(deployment):
    with Workspace(deployment.workspace_directory) as workspace:
        assert workspace.fetch_scalar("PRAGMA integrity_check") == "ok"
        return [
            workspace.fetch_scalar(f"SELECT count(*) FROM {table_name}")
            for table_name in COUNTED_TABLES.split()
        ]


def read_terminal_state(deployment):
    with TerminalState(deployment.state_directory) as state:
        assert state.audit_log.check_integrity() == []
        user_names = [name for name in (USER, "bo") if state.store.get_user(name)]
        return user_names, state.store.get_rules().settings.policy


def read_drive_state(deployment):
    """Return the terminal's state after applying the drive, which must hold a complete update."""
    apply_drive_update(deployment)
    return read_terminal_state(deployment)


def write_reference_files(deployment, subdirectory, seed):
    references = [SyntheticSubject(seed).generate_genuine(index) for index in range(3)]
    return deployment.write_signatures(subdirectory, references)


@pytest.mark.usefixtures("stub_training")
@pytest.mark.parametrize("fault", ["killed", "disk full"])
@pytest.mark.parametrize(
    ("command", "read_state"),
    [
        ("enroll", read_workspace_state),
        ("train", read_workspace_state),
        ("collect", read_workspace_state),
        ("push", read_drive_state),
        ("update", read_terminal_state),
    ],
)
def test_interrupted_command_leaves_old_or_new_state_and_next_run_succeeds(
    deployment, command, read_state, fault
):
    reference_paths = write_reference_files(deployment, "bo", 2)
    verify_genuine(deployment, USER, 1)
    apply_drive_update(deployment)
    steps = {
        "enroll": partial(deployment.run_trainer, "enroll", "bo", *reference_paths),
        "train": partial(deployment.run_trainer, "train"),
        "collect": partial(deployment.run_trainer, "collect", deployment.drive_directory),
        "remove": partial(deployment.run_trainer, "remove", USER),
        "settings": partial(deployment.run_trainer, "settings", "--policy", "strict"),
        "push": partial(deployment.run_trainer, "push", deployment.drive_directory),
        "update": partial(apply_drive_update, deployment),
    }
    for name, run_step in steps.items():
        if name == command:
            break
        run_step()
    run_command = steps[command]
    snapshots = {
        directory: shutil.copytree(directory, deployment.directory / "before" / directory.name)
        for directory in (
            deployment.workspace_directory,
            deployment.state_directory,
            deployment.drive_directory,
        )
    }

    def restore_snapshots():
        for directory, snapshot_directory in snapshots.items():
            shutil.rmtree(directory)
            shutil.copytree(snapshot_directory, directory)

    old_state = read_state(deployment)
    restore_snapshots()
    run_command()
    new_state = read_state(deployment)
    interrupted_states = []
    for allowed_write_count in itertools.count():
        restore_snapshots()
        if not run_with_fault(run_command, fault, allowed_write_count):
            break
        interrupted_states.append(read_state(deployment))
        run_command()
        assert read_state(deployment) == new_state

    assert len(interrupted_states) > 10
    assert old_state != new_state
    assert [state for state, _ in itertools.groupby(interrupted_states)] == [old_state, new_state]


def test_concurrent_commands_leave_workspace_consistent(deployment):
    deployment.enrol_user("bo", 2)
    program = [sys.executable, "-m", "trainer", "--workspace", deployment.workspace_directory]
    commands = [
        ["enroll", "chen", *write_reference_files(deployment, "chen", 3)],
        ["train"],
        ["remove", USER],
        ["push", deployment.drive_directory],
        ["push", deployment.drive_directory],
        ["collect", deployment.drive_directory],
    ]

    processes = [
        subprocess.Popen([*program, *arguments], stderr=subprocess.PIPE, text=True)
        for arguments in commands
    ]
    for process in processes:
        _, stderr = process.communicate()
        assert process.returncode == 0 or "run `padsign train`" in stderr

    deployment.train_models()
    deployment.sync_terminal()
    with Workspace(deployment.workspace_directory) as workspace:
        assert workspace.fetch_scalar("PRAGMA integrity_check") == "ok"
        assert workspace.fetch_column("PRAGMA foreign_key_check") == []
    assert deployment.get_terminal_status()["users"] == 2
    deployment.run_trainer("audit")
