"""Shared parts of decoders: packet framing, and counters that wrap around."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from firmware_bridge.events import Fault, Loss, PadEvent

SYNC_BIT = 0x80
_FAULT_ERROR_COUNT = 8  # this many consecutive framing errors are a Fault
_UNFRAMED_BYTES_PER_LOSS = 16


class FramingErrorCounter:
    """Counts consecutive framing errors, to distinguish a wrong protocol from occasional noise."""

    def __init__(self, protocol_name: str) -> None:
        self._fault = Fault(
            f"data is arriving, but it is not the {protocol_name} protocol",
            "check the driver's name and the line settings",
        )
        self._error_count = 0

    def record_error(self, loss: Loss) -> list[PadEvent]:
        """Return the events to emit: `loss`, followed by a Fault if there are too many errors."""
        self._error_count += 1
        return [loss, self._fault] if self._error_count >= _FAULT_ERROR_COUNT else [loss]

    def reset_count(self) -> None:
        self._error_count = 0


class SyncFramer:
    """Splits a stream in which only the first byte of each packet has SYNC_BIT set.

    A packet is returned as soon as it is complete, so that its arrival time is accurate.
    `get_packet_length` takes a packet's first bytes, and returns None for a packet type to skip.
    """

    def __init__(
        self, protocol_name: str, get_packet_length: Callable[[bytearray], int | None]
    ) -> None:
        self._get_packet_length = get_packet_length
        self._errors = FramingErrorCounter(protocol_name)
        self._packet = bytearray()
        self._follows_complete_packet = False
        self._unframed_byte_count = 0

    def feed(self, data: bytes) -> list[bytes | PadEvent]:
        items: list[bytes | PadEvent] = []
        for byte in data:
            if byte & SYNC_BIT:
                items += self._start_packet(byte)
            elif not self._packet:
                items += self._skip_unframed_byte()
            elif self._get_packet_length(self._packet) is not None:
                self._packet.append(byte)
                if len(self._packet) == self._get_packet_length(self._packet):
                    items.append(bytes(self._packet))
                    self._packet = bytearray()
                    self._follows_complete_packet = True
        return items

    def _start_packet(self, first_byte: int) -> list[PadEvent]:
        """Return the events for a truncated previous packet, if there is one."""
        events: list[PadEvent] = []
        if self._follows_complete_packet:
            self._errors.reset_count()
        elif self._packet and (expected_length := self._get_packet_length(self._packet)):
            # Less than half a packet is more probably noise than a truncated sample.
            lost_count = 1 if 2 * len(self._packet) >= expected_length else 0
            events = self._errors.record_error(Loss(lost_count))
        self._packet = bytearray([first_byte])
        self._follows_complete_packet = False
        self._unframed_byte_count = 0
        return events

    def _skip_unframed_byte(self) -> list[PadEvent]:
        events: list[PadEvent] = []
        if self._unframed_byte_count % _UNFRAMED_BYTES_PER_LOSS == 0:
            loss = Loss(invalidates_previous=self._follows_complete_packet)
            events = self._errors.record_error(loss)
        self._unframed_byte_count += 1
        self._follows_complete_packet = False
        return events


class PacketDecoder(ABC):
    """The base of decoders for a stream of packets that start with SYNC_BIT."""

    def __init__(self, framer: SyncFramer) -> None:
        self._framer = framer

    def feed(self, data: bytes) -> list[PadEvent]:
        events: list[PadEvent] = []
        for item in self._framer.feed(data):
            events += self._decode_packet(item) if isinstance(item, bytes) else [item]
        return events

    @abstractmethod
    def _decode_packet(self, packet: bytes) -> list[PadEvent]: ...


class WrappingCounter:
    """Tracks a pad's clock or sequence number modulo 2 ** bit_count."""

    def __init__(self, bit_count: int) -> None:
        self._modulus = 1 << bit_count
        self._previous_value: int | None = None

    def measure_step(self, value: int) -> int | None:
        """Return the increase since the previous call; None if it is 0, or on the first call."""
        previous_value = self._previous_value
        self._previous_value = value
        if previous_value is None:
            return None
        return (value - previous_value) % self._modulus or None

    def detect_losses(self, sequence_number: int) -> list[PadEvent]:
        """Return a Loss for the sequence numbers that were skipped since the previous call."""
        skipped_count = (self.measure_step(sequence_number) or 1) - 1
        return [Loss(skipped_count)] if skipped_count else []
