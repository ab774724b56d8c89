"""The launcher and the mounting of USB drives, with fake system programs."""

import json
import os
import pwd
import shutil
from pathlib import Path

import pytest

from edge.appliance import drives, launcher, store_key, system
from edge.appliance.drives import list_usb_volumes, mount_volume
from edge.appliance.errors import ProgramFailedError


class FakeUsbHost:
    """Emulates lsblk, mount and umount. A volume is a directory, which mounting copies."""

    def __init__(self, directory):
        self.directory = directory
        self.volumes = []
        self.calls = []
        self.service_commands = []

    def attach_volume(self, name, file_name, **columns):
        path = self.directory / name / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        defaults = {"fstype": "vfat", "ro": False, "subsystems": "block:scsi:usb:pci"}
        self.volumes.append({"path": f"/dev/{name}", "mountpoints": [None], **defaults, **columns})

    def run_program(self, program, *arguments, remedy):
        if program == "lsblk":
            return json.dumps({"blockdevices": self.volumes}).encode()
        if program == "mount":
            *_, options, device, mount_point = arguments
            shutil.copytree(self.directory / Path(device).name, mount_point, dirs_exist_ok=True)
            self.calls.append(f"mount {device} {options.partition(',noatime')[0]}")
        elif program == "umount":
            shutil.rmtree(arguments[0])
            self.calls.append("umount")
        else:
            self.calls.append(" ".join([program, *map(str, arguments)]))
        return b""

    def run_as_service_user(self, argv, key=None, *, can_read_all_files=False):
        self.service_commands.append(argv)
        self.calls.append(argv[0])
        return 0


def run_launcher(*argv):
    with pytest.raises(SystemExit) as exit_info:
        launcher.main(list(argv))
    return exit_info.value.code


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = FakeUsbHost(tmp_path)
    (tmp_path / "key").touch()
    monkeypatch.setenv("PADSIGN_SCRATCH", str(tmp_path))
    monkeypatch.setattr(drives, "SERVICE_USER", pwd.getpwuid(os.getuid()).pw_name)
    monkeypatch.setattr(drives, "SEALED_KEY_PATH", tmp_path / "key")
    monkeypatch.setattr(drives, "run_program", host.run_program)
    monkeypatch.setattr(system, "run_program", host.run_program)
    monkeypatch.setattr(store_key, "unseal_store_key", lambda: b"key")
    monkeypatch.setattr(launcher, "run_as_service_user", host.run_as_service_user)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    # The launcher modifies the command group, which other tests share.
    group = launcher.cli.main
    monkeypatch.setattr(group, "commands", dict(group.commands))
    monkeypatch.setattr(group, "sections", group.sections)
    monkeypatch.setattr(group, "help", group.help)
    for name in ("pair", "update"):
        monkeypatch.setattr(group.commands[name], "epilog", None)
    return host


def test_pair_mounts_only_update_volume_for_writing(host):
    host.attach_volume("sda1", "padsign/README.md")
    host.attach_volume("sdb", "PADSIGN/MANIFEST")
    host.attach_volume("sdc1", "padsign/manifest", mountpoints=["/boot/firmware"])
    host.attach_volume("sdd1", "padsign/manifest", fstype="ext4")
    host.attach_volume("mmcblk0p1", "padsign/manifest", subsystems="block:mmc")

    assert run_launcher("pair", "--name", "update") == 0

    assert host.calls == [
        *("mount /dev/sda1 ro,noexec,nosuid,nodev", "umount"),
        *("mount /dev/sdb ro,noexec,nosuid,nodev", "umount"),
        *("mount /dev/sdb rw,noexec,nosuid,nodev", "pair", "umount"),
        "systemctl start padsign-edge.service",
    ]


@pytest.mark.parametrize(
    ("volume_count", "expected_text"),
    [(0, "no USB drive with a padsign update"), (2, "/dev/sd0, /dev/sd1")],
)
def test_pair_without_exactly_one_update_volume_fails(host, capsys, volume_count, expected_text):
    for index in range(volume_count):
        host.attach_volume(f"sd{index}", "padsign/manifest")

    assert run_launcher("pair", "--name", "counter") == 2

    assert expected_text in capsys.readouterr().err
    assert not host.service_commands


def test_mounted_write_protected_volume_is_remounted_read_only(host, tmp_path):
    mount_point = str(tmp_path / "sda1")
    host.attach_volume("sda1", "padsign/manifest", ro=True, mountpoints=[mount_point])

    assert run_launcher("update", "--json", mount_point) == 0

    assert host.calls == [
        f"systemd-mount --umount {mount_point}",
        *("mount /dev/sda1 ro,noexec,nosuid,nodev", "update", "umount", "stick-notice"),
    ]
    update_argv, notice_argv = host.service_commands
    assert "--caller-unmounts" in update_argv
    assert mount_point not in update_argv
    assert notice_argv == ["stick-notice", "pull", "--final"]


def test_ordinary_directory_is_passed_on_unchanged(host):
    assert run_launcher("update", "/srv/update") == 0
    assert host.service_commands == [["update", "/srv/update"]]


def test_failed_unmount_keeps_files_of_volume(host, monkeypatch):
    def run_program_with_busy_umount(program, *arguments, remedy):
        if program == "umount":
            raise ProgramFailedError("busy")
        return host.run_program(program, *arguments, remedy=remedy)

    host.attach_volume("sda1", "padsign/manifest")
    monkeypatch.setattr(drives, "run_program", run_program_with_busy_umount)

    with pytest.raises(ProgramFailedError), mount_volume(*list_usb_volumes()) as mount_point:
        pass

    assert (mount_point / "padsign/manifest").exists()


@pytest.mark.usefixtures("host")
@pytest.mark.parametrize("command", ["status", "doctor", "apply", "uninstall"])
def test_command_without_root_suggests_sudo(monkeypatch, capsys, command):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)

    assert run_launcher(command) == 2
    assert f"sudo padsign-edge {command}" in capsys.readouterr().err
