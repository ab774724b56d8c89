"""SerialPort on a pseudo-terminal."""

from contextlib import closing

import pytest

from firmware_bridge.driver import SerialConfig
from firmware_bridge.errors import PadDisconnectedError
from firmware_bridge.ports.serial_port import SerialPort
from tests.helpers.pads import open_emulator_host


def test_read_and_write_after_unplugging_raise_disconnected():
    with open_emulator_host("topaz") as host:
        port = SerialPort(host.spec.device, SerialConfig(19200, "8O1"))

    with closing(port):
        with pytest.raises(PadDisconnectedError):
            port.read()
        with pytest.raises(PadDisconnectedError):
            port.write(b"0")
