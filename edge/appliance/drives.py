"""Find USB drives, and mount them with noexec for the service user."""

import contextlib
import fcntl
import pwd
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edge.appliance.errors import AmbiguousUpdateVolumeError, UpdateVolumeNotFoundError
from edge.appliance.service_user import get_runtime_directory
from edge.appliance.system import SEALED_KEY_PATH, SERVICE_USER, run_program
from edge.protocol.drive import UpdateDrive

_FILE_SYSTEMS = ("vfat", "exfat")
_MOUNT_REMEDY = "check the USB drive on the desktop, or format it as FAT32 and push again"


class UsbVolume(msgspec.Struct, frozen=True):
    """A row of lsblk: a partition, or a disk without a partition table."""

    path: str
    fstype: str | None
    ro: bool
    subsystems: str | None
    mountpoints: list[str | None]

    @property
    def mount_paths(self) -> list[Path]:
        return [Path(mount_point) for mount_point in self.mountpoints if mount_point]


def list_usb_volumes(*devices: Path) -> list[UsbVolume]:
    """Return the USB volumes with a FAT file system, except the computer's boot volume."""
    columns = ",".join(UsbVolume.__struct_fields__)
    lsblk_output = run_program(
        "lsblk", "--json", "--list", "-o", columns, *devices, remedy="insert it again"
    )
    return [
        volume
        for volume in msgspec.json.decode(lsblk_output, type=dict[str, list[UsbVolume]])[
            "blockdevices"
        ]
        if volume.fstype in _FILE_SYSTEMS
        and "usb" in (volume.subsystems or "").split(":")
        and not any(path.is_relative_to("/boot") for path in volume.mount_paths)
    ]


def find_volume_by_path(path: Path) -> UsbVolume | None:
    """Return the volume whose device or mount point is `path`, or None for any other path."""
    for volume in list_usb_volumes():
        if path.resolve() in (Path(volume.path), *volume.mount_paths):
            return volume
    return None


def find_update_volume() -> UsbVolume:
    volumes = list(filter(contains_update, list_usb_volumes()))
    if not volumes:
        raise UpdateVolumeNotFoundError
    if len(volumes) > 1:
        raise AmbiguousUpdateVolumeError(volume.path for volume in volumes)
    return volumes[0]


def contains_update(volume: UsbVolume) -> bool:
    """Check without writing to the drive."""
    if volume.mount_paths:
        return UpdateDrive(volume.mount_paths[0]).contains_update()
    with _mount_temporarily(volume, "ro") as mount_point:
        return UpdateDrive(mount_point).contains_update()


@contextlib.contextmanager
def acquire_mount_lock() -> Iterator[None]:
    """Serialise commands and padsign-stick@.service, by locking a file that only root can open."""
    with SEALED_KEY_PATH.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def mount_volume(volume: UsbVolume) -> Iterator[Path]:
    """A FAT file system has one owner, so any existing mount is unmounted first."""
    for path in volume.mount_paths:
        remedy = f"leave {path} in every shell and program, and try again"
        run_program("systemd-mount", "--umount", path, remedy=remedy)
    with _mount_temporarily(volume, "ro" if volume.ro else "rw") as mount_point:
        yield mount_point


@contextlib.contextmanager
def _mount_temporarily(volume: UsbVolume, access_mode: str) -> Iterator[Path]:
    owner = pwd.getpwnam(SERVICE_USER)
    options = (
        f"{access_mode},noexec,nosuid,nodev,noatime,uid={owner.pw_uid},gid={owner.pw_gid},umask=077"
    )
    # Not a TemporaryDirectory, which would delete the drive's files if it failed to unmount.
    mount_point = Path(tempfile.mkdtemp(prefix="padsign-stick-", dir=get_runtime_directory()))
    try:
        run_program(
            "mount",
            "-t",
            str(volume.fstype),
            "-o",
            options,
            volume.path,
            mount_point,
            remedy=_MOUNT_REMEDY,
        )
        try:
            yield mount_point
        finally:
            run_program(
                "umount",
                mount_point,
                remedy=f"close what uses {mount_point} before you remove the drive",
            )
    finally:
        with contextlib.suppress(OSError):
            mount_point.rmdir()
