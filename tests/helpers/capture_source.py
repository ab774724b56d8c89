"""A capture source that needs no pad."""

from edge.pad import CaptureTimeoutError


class ScriptedCaptureSource:
    """Returns `signatures` in order, and then times out.

    An item that is an exception is raised, and one that is callable is called for its signature.
    """

    def __init__(self, signatures, emitted_events=None):
        self._signatures = iter(signatures)
        self.emit_event = ([] if emitted_events is None else emitted_events).append

    def capture_signature(self, number, total, on_capture_started=lambda: None):
        on_capture_started()
        signature = next(self._signatures, CaptureTimeoutError("nobody signed"))
        if isinstance(signature, Exception):
            raise signature
        return signature() if callable(signature) else signature
