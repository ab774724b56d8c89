"""HID reports in frames on a serial port, as Wacom STU pads send them.

Emulated HID pads use the same framing, so that they need no kernel support: see TunnelPort.
"""

import time

from firmware_bridge.driver import Port
from firmware_bridge.errors import CommandRejectedError, ReportRejectedError
from firmware_bridge.events import Loss
from firmware_bridge.packets import SYNC_BIT, SyncFramer

GET_REPORT_ID = 0x80
RESULT_REPORT_ID = 0x81
SUCCESS_REPLY = bytes([RESULT_REPORT_ID, 0])
TUNNEL_PREFIX = "tunnel:"  # precedes the path of an emulated HID pad
# No STU uses these two report ids.
TUNNEL_INPUT_ID = 0x7E
TUNNEL_DESCRIPTOR_ID = 0x7F
_CRC_FLAG = 0x40
_HEADER_BYTES = 2
_MAX_REPORT_BYTES = 7000  # at 7 bits per byte, this still fits the header's 13-bit length
_REPLY_TIMEOUT_S = 2.0


def compute_crc16(data: bytes) -> int:
    """CRC-16/ARC. Worked example: b"123456789" gives 0xbb3d."""
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc


def encode_frame(report: bytes) -> bytes:
    """Return the header, followed by `report` and its CRC at 7 bits per byte."""
    content = report + compute_crc16(report).to_bytes(2, "little")
    bits = "".join(f"{byte:08b}" for byte in content)
    payload = bytes(
        int(bits[offset : offset + 7].ljust(7, "0"), 2) for offset in range(0, len(bits), 7)
    )
    header = bytes([SYNC_BIT | _CRC_FLAG | len(payload) >> 7, len(payload) & 0x7F])
    return header + payload


def _decode_frame(frame: bytes) -> bytes:
    """Return the report, or b"" if its CRC is wrong."""
    bits = "".join(f"{byte:07b}" for byte in frame[_HEADER_BYTES:])
    content = bytes(int(bits[offset : offset + 8], 2) for offset in range(0, len(bits) - 7, 8))
    if not frame[0] & _CRC_FLAG:
        return content
    report = content[:-2]
    crc = int.from_bytes(content[-2:], "little")
    return report if compute_crc16(report) == crc else b""


def _get_frame_length(first_bytes: bytearray) -> int:
    if len(first_bytes) < _HEADER_BYTES:
        return _HEADER_BYTES
    return _HEADER_BYTES + ((first_bytes[0] & 0x3F) << 7 | first_bytes[1])


class Deframer:
    """Splits a byte stream into reports. A corrupt frame is returned as an empty report."""

    def __init__(self) -> None:
        self._framer = SyncFramer("STU", _get_frame_length)

    def feed(self, data: bytes) -> list[bytes]:
        items = [item for item in self._framer.feed(data) if isinstance(item, bytes | Loss)]
        return [_decode_frame(item) if isinstance(item, bytes) else b"" for item in items]


class FramedPort:
    def __init__(self, port: Port) -> None:
        self.name = port.name
        self._port = port
        self._deframer = Deframer()
        self._queued_reports: list[bytes] = []  # received between a command and its reply

    def read(self) -> list[bytes]:
        reports = self._queued_reports + self._receive_reports()
        self._queued_reports = []
        return reports

    def write(self, data: bytes) -> None:
        is_too_long = len(data) > _MAX_REPORT_BYTES
        if is_too_long or self._send_command(data, RESULT_REPORT_ID) != SUCCESS_REPLY:
            raise ReportRejectedError(self.name, data[0])

    def get_feature_report(self, report_id: int, length: int) -> bytes:
        reply = self._send_command(bytes([GET_REPORT_ID, report_id]), report_id)
        if reply[0] != report_id:
            raise ReportRejectedError(self.name, report_id)
        return reply

    def read_descriptor(self) -> bytes:
        return b""

    def close(self) -> None:
        self._port.close()

    def _receive_reports(self) -> list[bytes]:
        return self._deframer.feed(b"".join(self._port.read()))

    def _send_command(self, command: bytes, reply_id: int) -> bytes:
        """Return the reply, whose report id is `reply_id` or RESULT_REPORT_ID."""
        self._port.write(encode_frame(command))
        deadline_s = time.monotonic() + _REPLY_TIMEOUT_S
        reply = b""
        while not reply:
            for report in self._receive_reports():
                if report and report[0] in (reply_id, RESULT_REPORT_ID):
                    reply = report
                else:
                    self._queued_reports.append(report)
            if not reply and time.monotonic() > deadline_s:
                raise CommandRejectedError(
                    f"{self.name}: no pad replies in this protocol",
                    "check the cable, the driver's name and the option baud",
                )
        return reply


class TunnelPort(FramedPort):
    """The port of an emulated HID pad.

    Each input report is prefixed with TUNNEL_INPUT_ID, because its first byte can have any value.
    """

    def read(self) -> list[bytes]:
        return [report[1:] for report in super().read()]

    def read_descriptor(self) -> bytes:
        return self.get_feature_report(TUNNEL_DESCRIPTOR_ID, _MAX_REPORT_BYTES)[1:]
