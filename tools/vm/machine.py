"""A QEMU guest without a network, controlled through QEMU's monitor and the guest agent."""

import base64
import json
import os
import select
import shutil
import socket
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import click
from PIL import Image

from tools.vm.checks import TIMEOUT_S, CheckFailedError, wait_until

CLIENT_SERIAL_PORT = "/dev/ttyS1"  # in the guest; the host reads it from `client_log_path`
_KVM_BOOT_TIMEOUT_S = 40
_KERNEL_OPTIONS = (
    "root=/dev/vda rw rootfstype=ext4 console=ttyS0 quiet systemd.firstboot=off "
    # These halve an emulated boot, mainly because code at fixed addresses is translated only once.
    "norandmaps nokaslr mitigations=off cryptomgr.notests init_on_alloc=0 no_timer_check audit=0"
)


class _QmpChannel:
    """A connection to QEMU's monitor or to the guest agent. Both use lines of JSON."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(TIMEOUT_S)
        self.connection = connection
        self._lines = connection.makefile("rb")

    def send_command(self, command: str, **arguments: object) -> None:
        qmp_arguments = {name.replace("_", "-"): value for name, value in arguments.items()}
        message = json.dumps({"execute": command, "arguments": qmp_arguments})
        self.connection.sendall(message.encode() + b"\n")

    def read_response(self) -> Any:
        for message in map(json.loads, self._lines):
            if "error" in message:
                raise CheckFailedError(f"QEMU returned an error: {message['error']}")
            if "return" in message:
                return message["return"]
        raise ConnectionError("QEMU has stopped")

    def execute_command(self, command: str, **arguments: object) -> Any:
        self.send_command(command, **arguments)
        return self.read_response()


class VirtualMachine:
    """`directory` contains its disk, its TPM's state, and the output of its two serial ports."""

    def __init__(
        self,
        image_directory: Path,
        directory: Path,
        *,
        use_kvm: bool,
        has_tpm: bool,
        has_display: bool,
    ) -> None:
        self.directory = directory
        self.client_log_path = directory / "client.log"
        self.has_tpm = has_tpm
        self._image_directory = image_directory
        self._has_display = has_display
        self._use_kvm = use_kvm and os.access("/dev/kvm", os.R_OK | os.W_OK)
        self._resources = ExitStack()  # the processes and sockets of the running guest
        self._drive_count = 0

    def create_disk(self) -> None:
        """Replace the disk with a copy of the image, and clear the TPM."""
        backing_options = ("-b", self._image_directory / "disk.raw", "-F", "raw")
        disk_path = self.directory / "disk.qcow2"
        argv = ("qemu-img", "create", "-q", "-f", "qcow2", *backing_options, disk_path)
        subprocess.run(argv, check=True)
        shutil.rmtree(self.directory / "tpm", ignore_errors=True)

    def boot_guest(self, *, drive_path: Path | None = None) -> None:
        """Return when systemd has finished starting. `drive_path` is attached before the boot."""
        self._start_qemu()
        if drive_path:
            self.attach_drive(drive_path)
        self._agent.send_command("guest-ping")
        if self._use_kvm:
            readable, _, _ = select.select([self._agent.connection], [], [], _KVM_BOOT_TIMEOUT_S)
            if not readable:
                click.echo("the guest does not boot with KVM; using software emulation")
                self.kill_guest()
                self._use_kvm = False
                self.boot_guest(drive_path=drive_path)
                return
        self._agent.read_response()
        self.run_shell("systemctl is-system-running --wait", status=None)

    def kill_guest(self) -> None:
        """Simulate a power cut: data that the guest has not written to its disks is lost."""
        self._resources.close()

    def stop_guest(self) -> None:
        self.run_shell("sync")
        self.kill_guest()

    def _start_qemu(self) -> None:
        monitor_socket, qemu_monitor_socket = socket.socketpair()
        agent_socket, qemu_agent_socket = socket.socketpair()
        cpu_options = ("-accel", "kvm", "-cpu", "host") if self._use_kvm else ("-cpu", "Nehalem")
        argv = [
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-m", "2048", *cpu_options),
            *("-kernel", f"{self._image_directory}/kernel"),
            *("-initrd", f"{self._image_directory}/initrd"),
            *("-append", _KERNEL_OPTIONS, "-drive", "file=disk.qcow2,if=virtio,id=disk"),
            *("-serial", "file:console.log", "-serial", f"file:{self.client_log_path.name}"),
            *("-chardev", f"socket,id=monitor,fd={qemu_monitor_socket.fileno()}"),
            *("-chardev", f"socket,id=agent,fd={qemu_agent_socket.fileno()}"),
            *("-mon", "monitor,mode=control", "-device", "virtio-serial"),
            *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
            *("-device", "qemu-xhci", "-device", "virtio-rng"),
        ]
        if self._has_display:
            argv += ["-device", "virtio-gpu,xres=800,yres=480"]
        if self.has_tpm:
            argv += self._start_tpm()
        with qemu_monitor_socket, qemu_agent_socket:
            self._spawn_process(argv, (qemu_monitor_socket.fileno(), qemu_agent_socket.fileno()))
        self._monitor = _QmpChannel(self._resources.enter_context(monitor_socket))
        self._agent = _QmpChannel(self._resources.enter_context(agent_socket))
        self._monitor.execute_command("qmp_capabilities")

    def _start_tpm(self) -> list[str]:
        """Start swtpm, and return the options that connect QEMU to it."""
        (self.directory / "tpm").mkdir(exist_ok=True)
        socket_path = Path(self._resources.enter_context(tempfile.TemporaryDirectory()), "tpm")
        options = ("--tpmstate", "dir=tpm", "--ctrl", f"type=unixio,path={socket_path}")
        self._spawn_process(("swtpm", "socket", "--tpm2", *options))
        wait_until("swtpm", socket_path.exists, 0.05)
        return [
            *("-chardev", f"socket,id=swtpm,path={socket_path}"),
            *("-tpmdev", "emulator,id=tpm,chardev=swtpm", "-device", "tpm-tis,tpmdev=tpm"),
        ]

    def _spawn_process(self, argv: Sequence[str], descriptors: Sequence[int] = ()) -> None:
        log_file = self._resources.enter_context((self.directory / f"{argv[0]}.log").open("w"))
        process = subprocess.Popen(argv, cwd=self.directory, pass_fds=descriptors, stderr=log_file)
        self._resources.callback(process.wait)
        self._resources.callback(process.kill)

    def start_shell(self, script: str, stdin_bytes: bytes = b"") -> int:
        """Start a bash script as root in the guest, and return its process id."""
        stdin_argument = {}
        if stdin_bytes:
            stdin_argument["input_data"] = base64.b64encode(stdin_bytes).decode()
        arguments = ["-eo", "pipefail", "-c", f"export LANG=C.UTF-8; {script}"]
        response = self._agent.execute_command(
            "guest-exec", path="/bin/bash", arg=arguments, capture_output=True, **stdin_argument
        )
        return int(response["pid"])

    def run_shell(self, script: str, stdin_bytes: bytes = b"", *, status: int | None = 0) -> str:
        """Run `script`, and require the exit status `status` unless that is None.

        Return its stdout, followed by its stderr unless `status` is 0.
        """
        pid = self.start_shell(script, stdin_bytes)

        def poll_result() -> Any:
            response = self._agent.execute_command("guest-exec-status", pid=pid)
            return response if response["exited"] else None

        result = wait_until(f"`{script}`", poll_result, 0.2)
        stdout = base64.b64decode(result.get("out-data", "")).decode()
        stderr = base64.b64decode(result.get("err-data", "")).decode()
        exit_code = result.get("exitcode")
        if status not in (None, exit_code):
            raise CheckFailedError(f"`{script}` exited with status {exit_code}:\n{stdout}{stderr}")
        output = stdout if status == 0 else stdout + stderr
        return output.strip()

    def retry_shell(self, command: str) -> str:
        """Repeat `command` until it succeeds, and return the stdout."""
        return self.run_shell(f"until {command}; do sleep 0.3; done")

    def copy_files(self, paths: Iterable[Path], guest_directory: str) -> None:
        buffer = BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for path in paths:
                archive.add(path, path.name)
        command = f"tar --no-same-owner --no-same-permissions -xC {guest_directory}"
        self.run_shell(command, buffer.getvalue())

    def attach_drive(self, image_path: Path, *, read_only: bool = False) -> None:
        self._drive_count += 1
        name = f"drive{self._drive_count}"
        file_options = {"driver": "file", "filename": str(image_path)}
        self._monitor.execute_command(
            "blockdev-add", driver="raw", node_name=name, file=file_options, read_only=read_only
        )
        self._monitor.execute_command(
            "device_add", driver="usb-storage", drive=name, id=name, removable=True
        )

    def detach_drive(self) -> None:
        name = f"drive{self._drive_count}"
        self._monitor.execute_command("device_del", id=name)
        self.retry_shell("[ ! -e /sys/block/sda ]")
        self._monitor.execute_command("blockdev-del", node_name=name)

    def attach_serial_adapter(self, host_device: str, serial_number: str) -> None:
        """Attach an FTDI adapter that is connected to the host's tty `host_device`."""
        backend = {"type": "serial", "data": {"device": host_device}}
        self._monitor.execute_command("chardev-add", id="line", backend=backend)
        self._monitor.execute_command(
            "device_add", driver="usb-serial", chardev="line", serial=serial_number
        )

    def set_disk_write_rate(self, writes_per_s: int) -> None:
        """Throttle the disk like a memory card, so that a power cut can come between two writes."""
        self._monitor.execute_command(
            "human-monitor-command",
            command_line=f"block_set_io_throttle disk 0 0 0 0 0 {writes_per_s}",
        )

    def count_writes(self) -> int:
        """Return the total number of writes and flushes of the disk and the USB drive."""
        devices = self._monitor.execute_command("query-blockstats")
        return sum(
            device["stats"]["wr_operations"] + device["stats"]["flush_operations"]
            for device in devices
        )

    def capture_screenshot(self) -> Image.Image:
        """Return the display in greyscale. The last screenshot stays in screen.png."""
        path = self.directory / "screen.png"
        self._monitor.execute_command("screendump", filename=str(path), format="png")
        return Image.open(path).convert("L")
