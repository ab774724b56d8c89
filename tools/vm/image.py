"""The guest's Debian image. Like Raspberry Pi OS Lite, it has neither pip nor venv."""

import shutil
import tempfile
from pathlib import Path

from tools.debian import build_root_directory
from tools.processes import run_program

CLIENT_ACCOUNT = "till"  # an unprivileged account for a point-of-sale client
_PACKAGES = (
    *("systemd-sysv", "udev", "dbus", "kmod", "python3", "sudo", "tpm2-tools", "curl"),
    *("tiny-initramfs", "linux-image-amd64", "qemu-guest-agent"),
)
_KIOSK_PACKAGES = ("cage", "chromium", "libpam-systemd", "polkitd", "xwayland", "fonts-dejavu-core")
# These units and kernel modules only slow down an emulated boot.
_MASKED_UNITS = (
    *("apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "fstrim.timer"),
    *("e2scrub_all.timer", "e2scrub_reap.service", "getty.target"),
    *("dev-hugepages.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount"),
    *("modprobe@efi_pstore.service", "modprobe@fuse.service", "modprobe@configfs.service"),
)
_UNUSED_MODULES = ("ata_piix", "ata_generic", "floppy", "i2c_piix4", "pcspkr", "psmouse")


def build_guest_image(
    cache_directory: Path, suite: str, mirror: str | None, *, kiosk: bool
) -> Path:
    """Return a directory with `kernel`, `initrd` and `disk.raw`. Build it unless it is cached."""
    image_directory = cache_directory / (f"{suite}-kiosk-image" if kiosk else f"{suite}-image")
    if image_directory.exists():
        return image_directory
    packages = _PACKAGES + _KIOSK_PACKAGES if kiosk else _PACKAGES
    with tempfile.TemporaryDirectory(dir=cache_directory) as temporary_directory:
        root_directory = Path(temporary_directory, "root")
        output_directory = Path(temporary_directory, "image")
        build_root_directory(root_directory, suite, mirror, packages, "--variant=apt")
        _configure_system(root_directory)
        _write_image_files(root_directory, output_directory)
        output_directory.rename(image_directory)
    return image_directory


def _configure_system(root_directory: Path) -> None:
    run_program("chroot", root_directory, "systemctl", "mask", *_MASKED_UNITS)
    run_program("chroot", root_directory, "systemd-machine-id-setup")
    run_program("chroot", root_directory, "useradd", "--create-home", CLIENT_ACCOUNT)
    blacklist = "".join(f"blacklist {module}\n" for module in _UNUSED_MODULES)
    (root_directory / "etc/modprobe.d/unused.conf").write_text(blacklist)
    # The journal stays in memory, so that all writes to the disk are padsign's.
    shutil.rmtree(root_directory / "var/log/journal")


def _write_image_files(root_directory: Path, output_directory: Path) -> None:
    (kernel_path,) = root_directory.glob("boot/vmlinuz-*")
    kernel_version = kernel_path.name.removeprefix("vmlinuz-")
    modules_option = "--include-modules=virtio_pci,virtio_blk,crc32c_generic,ext4"
    initrd_options = ("-m", "no", "-M", "no", modules_option, "-o", "/initrd")
    run_program("chroot", root_directory, "mktirfs", *initrd_options, kernel_version)
    output_directory.mkdir()
    shutil.copyfile(kernel_path, output_directory / "kernel")
    (root_directory / "initrd").rename(output_directory / "initrd")
    ext4_options = ("-t", "ext4", "-E", "lazy_itable_init=0")
    run_program("mke2fs", *ext4_options, "-d", root_directory, output_directory / "disk.raw", "5G")
