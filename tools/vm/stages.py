"""The checks of installation and normal use. Each stage starts from the previous one's disk."""

import contextlib
import json
import shutil
from collections import deque
from collections.abc import Iterator
from typing import Any

from edge.pad import EmulatedPad
from edge.signature import Signature
from tools.vm.checks import assert_condition, wait_until
from tools.vm.deployment import (
    API_CURL,
    SCREEN_EVENTS_COMMAND,
    StageProgress,
    VmDeployment,
    add_pad_trigger,
)
from tools.vm.drive_image import DriveImage
from tools.vm.image import CLIENT_ACCOUNT
from tools.vm.machine import VirtualMachine
from trainer.deployment.steps import DEFAULT_TERMINAL_NAME
from trainer.synthetic import SyntheticSubject

INSTALL_COMMAND = "python3 /mnt/setup/install.py"
SETTINGS_PATH = "/etc/padsign/terminal.toml"
_MAIN_PID_COMMAND = "systemctl show -P MainPID padsign-edge"
_DRIVE_JOURNAL_COMMAND = "journalctl -b -t padsign-stick"
_STABLE_FRAME_COUNT = 3
_MIN_PAGE_GREY_LEVELS = 100  # antialiased text has more; a console or an empty window has fewer


def generate_impostor_probe() -> Signature:
    return SyntheticSubject(99).generate_genuine(0)


def has_receipt_warning(notice: dict[str, Any]) -> bool:
    """A drive notice mentions the receipt only if the terminal could not write it."""
    return "receipt" in notice["message"]


@contextlib.contextmanager
def mount_bundle(deployment: VmDeployment) -> Iterator[None]:
    """Put the desktop's bundle at /mnt/setup, on a FAT drive. The guest never has a network."""
    machine = deployment.machine
    drive_directory = deployment.directory / "setup-drive"
    shutil.rmtree(drive_directory, ignore_errors=True)
    deployment.desktop.run_trainer("bundle", drive_directory / "setup", "--arch", "x86_64")
    machine.attach_drive(
        DriveImage(deployment.directory / "setup.img").write_files(drive_directory)
    )
    machine.run_shell("udevadm wait /dev/sda1; mount -o noexec /dev/sda1 /mnt")
    yield
    machine.run_shell("umount /mnt")
    machine.detach_drive()


def _run_installer(deployment: VmDeployment) -> str:
    with mount_bundle(deployment):
        return deployment.machine.run_shell(f"sudo {INSTALL_COMMAND}")


def check_installation(deployment: VmDeployment) -> None:
    """Install, cut the power immediately, pair, and apply the first update.

    The migration stage runs this on an earlier revision too, so it must match the output of both.
    """
    machine = deployment.machine
    shutil.rmtree(deployment.desktop.directory, ignore_errors=True)
    deployment.progress = StageProgress()
    machine.create_disk()
    machine.boot_guest()
    pip_paths = machine.run_shell(
        "ls -d /usr/lib/python3*/{ensurepip,dist-packages/pip} 2>&-", status=None
    )
    assert_condition("the guest has no pip and no ensurepip", not pip_paths, pip_paths)
    output = _run_installer(deployment)
    assert_condition("the installer explains pairing", "padsign-edge pair" in output, output)
    is_bound_to_tpm = "to the TPM" in output
    assert_condition(
        "the key is bound to a TPM if there is one", is_bound_to_tpm == machine.has_tpm, output
    )
    machine.kill_guest()

    machine.boot_guest()
    _check_pairing(deployment)
    _check_first_update(deployment)


def _check_pairing(deployment: VmDeployment) -> None:
    machine = deployment.machine
    arguments = f"pair --name {DEFAULT_TERMINAL_NAME}"
    output = machine.run_shell(f"sudo padsign-edge {arguments}", status=2)
    assert_condition("pairing without a drive is an error", "padsign update" in output, output)
    deployment.desktop.run_trainer("init")
    machine.attach_drive(deployment.push_update(new_user_count=2))
    machine.run_shell("udevadm wait /dev/sda1; mount /dev/sda1 /mnt")  # as an automounter would
    (request,) = deployment.query_edge(arguments)
    assert_condition("pairing unmounts the drive", not deployment.drive_image.is_dirty())
    health = deployment.get_health()
    assert_condition("pairing starts the service", health["name"] == DEFAULT_TERMINAL_NAME, health)
    machine.detach_drive()
    deployment.drive_image.extract_files(deployment.desktop.drive_directory)
    deployment.desktop.approve_terminal(DEFAULT_TERMINAL_NAME, request["fingerprint"])


def _check_first_update(deployment: VmDeployment) -> None:
    deployment.machine.attach_drive(deployment.push_update())
    notice = deployment.wait_for_drive_notice()
    assert_condition("inserting the drive applies it", deployment.is_up_to_date(), notice)
    is_unmounted = not deployment.drive_image.is_dirty()
    assert_condition("it is unmounted when the screen asks for its removal", is_unmounted)
    deployment.remove_drive()
    deployment.collect_uploads()
    (row,) = deployment.desktop.query_trainer("fleet")["terminals"]
    has_receipt = row["update"] == deployment.progress.update_serial
    assert_condition("the desktop has the receipt", has_receipt, row)


def check_verification(deployment: VmDeployment) -> None:
    """Verify through the kernel's HID layer, with the daemon in its sandbox."""
    machine = deployment.machine
    machine.boot_guest()
    output = machine.run_shell(
        "systemd-analyze security --threshold=20 padsign-edge | grep Overall"
    )
    exposure = float(output.partition(": ")[2].split()[0])
    assert_condition(f"the exposure is 2.0 or less: {exposure}", exposure <= 2)
    probes = deployment.generate_probes()
    deployment.connect_pad("hid", [generate_impostor_probe(), *probes])
    verdict = deployment.request_verification("impostor", max_attempts=1)
    assert_condition("a random impostor is rejected", verdict["decision"] == "reject", verdict)
    _check_client_permissions(deployment)
    _check_sudo_commands(deployment)
    for driver_name in ("epad", "topaz-hid"):
        deployment.disconnect_pad()
        deployment.connect_pad(driver_name, probes)
        model = deployment.get_health()["pad"]["model"]
        assert_condition(f"udev and `auto` give the daemon the {driver_name}", model)
    _check_watchdog(deployment)


def _check_client_permissions(deployment: VmDeployment) -> None:
    machine = deployment.machine
    runuser = f"runuser -u {CLIENT_ACCOUNT} --"
    verify_command = f"{runuser} padsign-edge verify {deployment.newest_user}"
    output = machine.run_shell(verify_command, status=2)
    is_denied = "Permission denied" in output
    assert_condition("an account outside the group cannot connect", is_denied, output)
    machine.run_shell(f"usermod -aG padsign {CLIENT_ACCOUNT}")
    output = machine.run_shell(add_pad_trigger(f"{verify_command} --json"))
    decision = json.loads(output.splitlines()[-1])["decision"]
    assert_condition("an account in the group gets an accept", decision == "accept", output)
    output = machine.run_shell(f"{runuser} ls /var/lib/padsign", status=2)
    assert_condition("it cannot read the store", "Permission denied" in output, output)


def _check_sudo_commands(deployment: VmDeployment) -> None:
    deployment.upload_probes(deployment.generate_probes(2))
    records = deployment.query_edge(f"verify {deployment.newest_user} /run/ink/*")
    has_decisions = all(record["decision"] for record in records)
    assert_condition("sudo verifies files that only root can read", has_decisions, records)
    findings = deployment.query_edge("doctor")
    levels = {finding["level"] for finding in findings}
    assert_condition("doctor finds no problem", levels == {"ok"}, findings)
    leftover_paths = deployment.machine.run_shell(
        "find /var/lib/padsign ! -user padsign -o -name store-key; ls -d /run/padsign-key* 2>&-",
        status=None,
    )
    assert_condition(
        "sudo leaves no root-owned file and no key", not leftover_paths, leftover_paths
    )


def _check_watchdog(deployment: VmDeployment) -> None:
    machine = deployment.machine
    old_pid = machine.run_shell(_MAIN_PID_COMMAND)
    machine.run_shell(f"kill -STOP {old_pid}")
    wait_until(
        "the watchdog", lambda: machine.run_shell(_MAIN_PID_COMMAND) not in (old_pid, "0"), 3
    )
    assert_condition("the watchdog restarts a daemon that hangs", deployment.is_up_to_date())


def check_drives(deployment: VmDeployment) -> None:
    """Insert drives that are unpartitioned, read-only, outdated, unrelated or exFAT."""
    unpartitioned_image = DriveImage(deployment.directory / "whole.img", is_partitioned=False)
    _check_drive_at_boot(deployment, unpartitioned_image)
    _check_read_only_drive(deployment)
    _check_outdated_drive(deployment, unpartitioned_image)
    _check_unrelated_drive(deployment)
    _check_early_removal(deployment)
    _check_exfat_drive(deployment, unpartitioned_image)
    units = deployment.machine.run_shell("systemctl list-units --failed --no-legend 'padsign*'")
    assert_condition("no unit has failed", not units, units)


def _check_drive_at_boot(deployment: VmDeployment, image: DriveImage) -> None:
    machine = deployment.machine
    machine.boot_guest(drive_path=deployment.push_update(new_user_count=1, image=image))
    notice = deployment.wait_for_drive_notice()
    assert_condition(
        "an unpartitioned drive that is present at boot is applied",
        deployment.is_up_to_date(),
        notice,
    )
    deployment.remove_drive()
    events = machine.run_shell(f"{SCREEN_EVENTS_COMMAND} --max-time 3", status=28)  # curl's timeout
    is_cleared = '"idle"' in events and "stick" not in events
    assert_condition("removing the drive clears the notice", is_cleared, events)


def _check_read_only_drive(deployment: VmDeployment) -> None:
    machine = deployment.machine
    machine.attach_drive(deployment.push_update(new_user_count=1), read_only=True)
    mounts_path = "/proc/$(systemctl show -P MainPID padsign-stick@sda1)/mounts"
    mount_line = machine.retry_shell(f"grep -s ^/dev/sda1 {mounts_path}")
    is_restricted = "nosuid,nodev,noexec" in mount_line
    assert_condition("a drive is mounted with nosuid, nodev and noexec", is_restricted, mount_line)
    notice = deployment.wait_for_drive_notice()
    assert_condition("a read-only drive is applied", deployment.is_up_to_date(), notice)
    assert_condition("the screen reports the missing receipt", has_receipt_warning(notice), notice)
    deployment.remove_drive()


def _check_outdated_drive(deployment: VmDeployment, outdated_image: DriveImage) -> None:
    deployment.machine.attach_drive(outdated_image.path)
    notice = deployment.wait_for_drive_notice()
    is_rejected = notice["phase"] == "refused" and deployment.is_up_to_date()
    assert_condition("an outdated drive is rejected", is_rejected, notice)
    deployment.remove_drive()


def _check_unrelated_drive(deployment: VmDeployment) -> None:
    """The drive has a directory named padsign, but no update."""
    image = deployment.drive_image
    source_directory = deployment.directory / "unrelated"
    (source_directory / "padsign").mkdir(parents=True, exist_ok=True)
    (source_directory / "padsign/notes.txt").write_text("not an update")
    image.write_files(source_directory)
    expected_sha256 = image.compute_sha256()
    deployment.machine.attach_drive(image.path)
    _wait_for_ignored_drive(deployment.machine, "/dev/sda1")
    deployment.remove_drive()
    assert_condition("an unrelated drive is unchanged", image.compute_sha256() == expected_sha256)


def _wait_for_ignored_drive(machine: VirtualMachine, device: str) -> None:
    machine.retry_shell(f"{_DRIVE_JOURNAL_COMMAND} | grep '{device} holds no'")


def _check_early_removal(deployment: VmDeployment) -> None:
    deployment.machine.attach_drive(deployment.push_update(new_user_count=1))
    deployment.wait_for_drive_notice("working")
    deployment.remove_drive()
    deployment.machine.attach_drive(deployment.drive_image.path)
    notice = deployment.wait_for_drive_notice()
    assert_condition(
        "a drive that was removed too early is applied the next time",
        deployment.is_up_to_date(),
        notice,
    )
    deployment.remove_drive()


def _check_exfat_drive(deployment: VmDeployment, image: DriveImage) -> None:
    machine = deployment.machine
    deployment.push_update(new_user_count=1)
    machine.attach_drive(image.format_exfat())
    _wait_for_ignored_drive(machine, "/dev/sda")
    machine.run_shell("mount /dev/sda /mnt")
    machine.copy_files(deployment.desktop.drive_directory.iterdir(), "/mnt")
    machine.run_shell("umount /mnt")
    deployment.remove_drive()
    machine.attach_drive(image.path)
    notice = deployment.wait_for_drive_notice()
    is_applied = deployment.is_up_to_date() and not has_receipt_warning(notice)
    assert_condition("an exFAT drive is applied, and gets a receipt", is_applied, notice)
    deployment.remove_drive()


def check_settings(deployment: VmDeployment) -> None:
    """`padsign-edge apply` configures the sockets and the pad from terminal.toml."""
    machine = deployment.machine
    machine.boot_guest()
    machine.run_shell(f"cp {SETTINGS_PATH} /root/original.toml")
    machine.run_shell(f"echo 'tls_prot = 8741' >>{SETTINGS_PATH}")
    output = machine.run_shell("sudo padsign-edge apply", status=2)
    assert_condition("the error names a misspelt key", "tls_prot" in output, output)
    assert_condition("the daemon keeps running", deployment.get_health())
    _apply_settings(machine, 'pad = "stu:1209:0001"\ntls_port = 8741\n')
    _check_tls_port(deployment)
    _check_stu_pad(deployment)
    _apply_settings(machine, 'pad = "topaz:auto,rate=100"\n')
    _check_serial_pad(deployment)
    machine.run_shell(f"cp /root/original.toml {SETTINGS_PATH}")


def _apply_settings(machine: VirtualMachine, toml_text: str) -> None:
    machine.run_shell(f"cat >{SETTINGS_PATH}; sudo padsign-edge apply", toml_text.encode())


def _check_tls_port(deployment: VmDeployment) -> None:
    machine = deployment.machine
    (access,) = deployment.query_edge("access till")
    machine.run_shell("cat >/run/terminal.pem", access["certificate"].encode())
    curl_command = (
        "curl -sS --cacert /run/terminal.pem --resolve padsign:8741:127.0.0.1 "
        "https://padsign:8741/v1/health"
    )
    header = f"Authorization: Bearer {access['token']}"
    health = json.loads(machine.run_shell(f"{curl_command} -H @-", header.encode()))
    assert_condition("the TLS port is open", health["name"] == DEFAULT_TERMINAL_NAME, health)
    output = machine.run_shell(curl_command)
    assert_condition("it requires the token", "unauthorised" in output, output)
    output = machine.run_shell("curl -sS http://127.0.0.1:8740/", status=7)  # cannot connect
    assert_condition("the screen's port is closed", output)


def _check_stu_pad(deployment: VmDeployment) -> None:
    deployment.connect_pad("stu", deployment.generate_probes())
    verdict = deployment.request_verification("stu")
    is_accepted = verdict["decision"] == "accept"
    assert_condition("an STU receives its image and captures a signature", is_accepted, verdict)
    deployment.disconnect_pad()


def _check_serial_pad(deployment: VmDeployment) -> None:
    machine = deployment.machine
    with EmulatedPad("topaz") as pad:
        machine.attach_serial_adapter(pad.spec.partition(":")[2], "TOPAZBSB")
        deployment.wait_for_pad(connected=True)
        properties = machine.run_shell("udevadm info /dev/ttyUSB0")
        is_ignored = "ID_MM_DEVICE_IGNORE=1" in properties
        assert_condition("ModemManager ignores a serial Topaz", is_ignored, properties)
        body = json.dumps({"user": deployment.newest_user, "tries": 1})
        machine.start_shell(f"{API_CURL} http://padsign/v1/verifications -d '{body}' >/run/topaz")
        machine.retry_shell("grep -qs ready /run/topaz")
        pad.play(deployment.generate_probes(1)[0])
        output = machine.retry_shell("grep -E 'verdict|retry|error' /run/topaz")
        assert_condition("it captures a signature over USB serial", '"accept"' in output, output)


def check_upgrade(deployment: VmDeployment) -> None:
    """An upgrade, an uninstall and a new install keep the data. --erase deletes it."""
    machine = deployment.machine
    state_command = f"sudo padsign-edge status --json; sha256sum {SETTINGS_PATH}"
    find_command = "find /etc /opt /run /usr/local /var -ipath '*padsign*' -prune -print | sort"

    def is_state_kept() -> bool:
        return machine.run_shell(state_command) == old_state and deployment.is_up_to_date()

    def list_padsign_paths() -> set[str]:
        return set(machine.run_shell(find_command).split()) - {"/run/padsign"}

    machine.boot_guest()
    machine.run_shell(f"echo '# a local edit' >>{SETTINGS_PATH}")
    old_state = machine.run_shell(state_command)
    old_release = machine.run_shell("readlink /opt/padsign/current")
    _run_installer(deployment)
    assert_condition("an upgrade keeps the data and the settings", is_state_kept())
    entries = machine.run_shell("ls /opt/padsign").split()
    is_replaced = old_release not in entries and len(entries) == 2
    assert_condition("it leaves only the new release", is_replaced, entries)

    machine.run_shell("sudo padsign-edge uninstall")
    paths = list_padsign_paths()
    has_only_data = paths == {"/etc/padsign", "/var/lib/padsign"}
    assert_condition("an uninstall leaves only the data", has_only_data, paths)
    _run_installer(deployment)
    assert_condition("a new install uses that data", is_state_kept())
    machine.run_shell("sudo padsign-edge uninstall --erase --yes")
    paths = list_padsign_paths()
    assert_condition("--erase leaves nothing", not paths, paths)


def check_kiosk(deployment: VmDeployment) -> None:
    """The terminal's screen appears on the display at boot, and shows the daemon's state."""
    machine = deployment.machine
    machine.boot_guest()
    machine.run_shell(f"sed -i 's/^kiosk.*/kiosk = true/' {SETTINGS_PATH}")
    machine.stop_guest()
    machine.boot_guest()
    deployment.connect_pad("hid", deployment.generate_probes())
    idle_frame = _wait_for_stable_page(machine)
    body = json.dumps({"user": deployment.newest_user})
    machine.start_shell(f"{API_CURL} http://padsign/v1/verifications -d '{body}'")
    has_changed = wait_until("a new page", lambda: _capture_page(machine) != idle_frame, 2)
    assert_condition("the display asks for a signature", has_changed)
    machine.run_shell("cat /proc/[0-9]*/cmdline >/run/lines 2>&- || true")
    match_count = machine.run_shell("grep -acFf /var/lib/padsign/screen-token /run/lines", status=1)
    assert_condition("the screen's token is on no command line", match_count == "0")
    _wait_for_stable_page(machine)
    machine.run_shell(f"sed -i 's/^kiosk.*/kiosk = false/' {SETTINGS_PATH}")


def _capture_page(machine: VirtualMachine) -> bytes | None:
    """Return the display's pixels, or None if it shows no web page."""
    screenshot = machine.capture_screenshot()
    grey_level_count = sum(map(bool, screenshot.histogram()))
    return screenshot.tobytes() if grey_level_count > _MIN_PAGE_GREY_LEVELS else None


def _wait_for_stable_page(machine: VirtualMachine) -> bytes:
    frames: deque[bytes | None] = deque(maxlen=_STABLE_FRAME_COUNT)

    def poll_page() -> bytes | None:
        frames.append(_capture_page(machine))
        is_stable = len(frames) == _STABLE_FRAME_COUNT and len(set(frames)) == 1
        return frames[0] if is_stable else None

    return wait_until("a stable page", poll_page, 5)
