"""Write the records of a request: its audit entries, its signed verdict and its stored result."""

import hmac
from typing import Any

from edge.protocol.audit import AuditDetail, LogPosition
from edge.protocol.payloads import compute_code_verifier
from edge.protocol.signed_decision import SignedDecision, sign_decision
from edge.service import messages
from edge.service.errors import CredentialError, DiskFullError
from edge.service.rate_limit import LogRateLimiter
from edge.storage.running_time import RunningTime
from edge.storage.state import MIN_FREE_BYTES, TerminalState


class RequestRecorder:
    def __init__(self, state: TerminalState, running_time: RunningTime) -> None:
        self._state = state
        self._running_time = running_time
        self._secret_keys = state.store.get_identity().secret_keys
        self._terminal_fingerprint = self._secret_keys.public_keys.fingerprint
        self._rejection_limiter = LogRateLimiter()

    def check_admission(self, request: messages.Request) -> None:
        """Raise unless `request` can be audited and has a valid credential, if it needs one."""
        if self._state.get_free_bytes() < MIN_FREE_BYTES:
            raise DiskFullError
        if isinstance(request, messages.SupervisedRequest):
            self._check_credential(request)

    def _check_credential(self, request: messages.SupervisedRequest) -> None:
        credential = request.supervisor
        verifier = self._state.store.get_rules().supervisor_verifiers.get(credential.name)
        if hmac.compare_digest(verifier or b"", compute_code_verifier(credential.code)):
            return
        if note := self._acquire_rejection_note("wrong credential", None):
            with self._state.history.open_transaction():
                # An unknown name is not logged: it may be a code, typed into the wrong field.
                self._state.audit_log.append_entry(
                    request.get_kind(),
                    "refused",
                    till_time=request.till_time,
                    supervisor=credential.name if verifier else None,
                    note=note,
                )
        raise CredentialError

    def log_rejected_request(
        self, request: messages.Request, subject_id: bytes, cause: str
    ) -> None:
        """Audit why `request` was not run, at a bounded rate and in a new transaction."""
        if note := self._acquire_rejection_note(cause, subject_id):
            with self._state.history.open_transaction():
                self.append_audit_entry(request, "refused", subject_id, note=note)

    def _acquire_rejection_note(self, cause: str, subject_id: bytes | None) -> str | None:
        """Return the `note` of the audit entry, or None if the rate limit suppresses the entry."""
        suppressed_count = self._rejection_limiter.acquire_token((cause, subject_id))
        if suppressed_count is None:
            return None
        if suppressed_count:
            return f"{cause}; earlier refusals that were not logged: {suppressed_count}"
        return cause

    def append_audit_entry(
        self,
        request: messages.Request,
        outcome: str,
        subject_id: bytes,
        *,
        model: str | None = None,
        note: str | None = None,
        **detail_fields: Any,
    ) -> LogPosition:
        """`detail_fields` are fields of AuditDetail. Requires a transaction on the history."""
        return self._state.audit_log.append_entry(
            request.get_kind(),
            outcome,
            AuditDetail(request.user, request.id, request.reference, **detail_fields),
            subject_id=subject_id,
            model=model,
            note=note,
            till_time=request.till_time,
            supervisor=_get_supervisor_name(request),
        )

    def sign_verdict(
        self,
        request: messages.Request,
        subject_id: bytes,
        decision: messages.Decision,
        reasons: tuple[str, ...],
        log_position: LogPosition,
    ) -> messages.Verdict:
        """The verdict has no score, because a forger could use it to improve a forgery."""
        signed_decision = SignedDecision(
            terminal_fingerprint=self._terminal_fingerprint,
            request=request.id,
            user=request.user,
            subject_id=subject_id,
            decision=decision,
            reference=request.reference,
            till_time=request.till_time,
            supervisor=_get_supervisor_name(request),
            log_position=log_position,
            provisional=self._state.is_provisional(subject_id),
        )
        return messages.Verdict(
            id=request.id,
            user=request.user,
            decision=decision,
            reasons=reasons,
            reference=request.reference,
            signed=sign_decision(self._secret_keys, signed_decision),
            provisional=signed_decision.provisional,
        )

    def store_result[R: messages.ResultEvent](
        self, request: messages.Request, subject_id: bytes, result: R
    ) -> R:
        """Store `result` for a repeated request. Requires a transaction on the history."""
        record = messages.IdempotencyRecord(
            request_digest=request.request_digest,
            result=result,
            deadline_s=self._running_time.open_window(),
            subject_id=subject_id,
            lock_ids=self._state.get_lock_ids(subject_id),
        )
        self._state.history.add_result(request.id, subject_id, record)
        return result


def _get_supervisor_name(request: messages.Request) -> str | None:
    return request.supervisor.name if isinstance(request, messages.SupervisedRequest) else None
