"""A terminal inside a Python program, without the daemon. docs/till.md has an example."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import msgspec

from edge.errors import InvalidArgumentError, PadsignError
from edge.formats import read_signature
from edge.pad import CaptureCancelledError, Pad
from edge.service import messages
from edge.service.capture_source import PadCaptureSource
from edge.service.handlers import RequestHandler
from edge.service.verification import VerificationService
from edge.signature import Signature
from edge.storage.state import TerminalState
from edge.verification.decision import ComparisonDecision

__all__ = ["Pad", "PadsignError", "Terminal", "read_signature"]


class Terminal:
    """A context manager for a paired terminal. Use it from one thread at a time."""

    def __init__(self, folder: str | Path) -> None:
        """`folder` is the terminal's state directory."""
        self._state = TerminalState(Path(folder))
        self._verification_service = VerificationService(self._state)
        self._request_handler = RequestHandler(self._state, self._verification_service)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._state.__exit__()

    def check(self, user: str, signature: Signature) -> ComparisonDecision:
        """Return the decision and the score, without counting or auditing an attempt."""
        return self._verification_service.check_signature(user, signature)

    def verify(
        self,
        user: str,
        pad: Pad,
        on_event: Callable[[messages.Event], None] = lambda _: None,
        **request_fields: Any,
    ) -> messages.Verdict:
        """Run a verification as the daemon does. `request_fields` are those of `Verification`."""
        try:
            request = msgspec.convert({"user": user, **request_fields}, messages.Verification)
        except msgspec.ValidationError as error:
            raise InvalidArgumentError(str(error), "see the fields of a verification") from None
        capture_source = PadCaptureSource(request, pad, on_event, self._state.history)
        result = self._request_handler.handle_request(request, capture_source)
        if not isinstance(result, messages.Verdict):
            raise CaptureCancelledError("the signer cancelled")
        return result
