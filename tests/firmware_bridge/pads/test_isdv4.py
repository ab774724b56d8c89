"""The ISDv4 decoder and handshake."""

import os
import termios

import pytest

from firmware_bridge.events import PenSample
from tests.helpers.pads import decode_hex, get_connection_problem, open_emulator_host

PACKET_BODY = "13 44 09 62 48 31 00 00"
WRONG_BAUD_REPLY = bytes.fromhex("e0 00 fe 78 00 00 80 e6 fe e0 e0")


def test_pen_packet_after_touch_packet_is_decoded_with_low_bits():
    events = decode_hex("isdv4", "91 01 02 03 04", "a1" + PACKET_BODY)

    assert events == [PenSample(pytest.approx(100.01), pytest.approx(50.02), True, 200)]


@pytest.mark.parametrize(("entry_status", "is_down"), [("a4", False), ("a0", True)])
def test_button_flag_means_eraser_only_if_set_on_entering_range(entry_status, is_down):
    samples = decode_hex("isdv4", entry_status + PACKET_BODY, "a5" + PACKET_BODY)

    assert samples[-1].down is is_down


def test_handshake_with_invalid_reply_tries_other_baud_rate():
    with open_emulator_host("isdv4") as host:
        original_handler = host.emulator.handle_command
        path = host.spec.device
        tty_fd = os.open(path, os.O_RDONLY | os.O_NOCTTY)

        def handle_command(command):
            reply = original_handler(command)
            if reply and termios.tcgetattr(tty_fd)[4] != termios.B38400:
                return WRONG_BAUD_REPLY
            host.write(reply[:6])
            host.write(reply[6:7])
            return reply[7:]

        host.emulator.handle_command = handle_command
        assert get_connection_problem(f"isdv4:{path}") is None
        assert "not the ISDv4 protocol" in get_connection_problem(f"isdv4:{path},baud=19200")
        os.close(tty_fd)


def test_handshake_rejects_well_formed_reply_with_implausible_size():
    with open_emulator_host("isdv4") as host:
        host.emulator.area_mm = (5.12, 614.4)

        assert "baud=38400" in get_connection_problem(f"{host.spec},baud=19200")
