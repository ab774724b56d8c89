"""A verification request: repeated attempts until an accept, a limit or a lockout ends it."""

from copy import replace
from dataclasses import dataclass
from functools import partial

from edge.common.serialisation import serialise_value
from edge.errors import AcquisitionError
from edge.pad import CaptureTimeoutError
from edge.protocol.audit import LogPosition
from edge.service import messages
from edge.service.capture_source import CaptureSource
from edge.service.errors import LockoutDelayError, LockoutError
from edge.service.recorder import RequestRecorder
from edge.service.verification import AttemptResult, ClaimContext, VerificationService
from edge.storage.state import TerminalState
from edge.verification.decision import ComparisonDecision
from edge.verification.policy import count_attempts_before_lockout

MAX_ACQUISITION_RETRIES = 5  # unusable captures in one request


@dataclass(frozen=True, slots=True)
class _CapturedAttempt:
    claim: ClaimContext  # reloaded if an update arrived during the capture
    result: AttemptResult
    serialised_signatures: bytes | None = None  # None if the capture failed
    has_timed_out: bool = False


class VerificationHandler:
    def __init__(
        self, state: TerminalState, service: VerificationService, recorder: RequestRecorder
    ) -> None:
        self._state = state
        self._service = service
        self._recorder = recorder

    def verify_user(
        self, request: messages.Verification, capture_source: CaptureSource
    ) -> messages.Verdict:
        non_match_count = 0
        retry_count = 0
        while True:
            attempt = self._capture_attempt(request, capture_source, non_match_count)
            claim = attempt.claim
            comparison = attempt.result.verdict
            if comparison.decision == "reject":
                non_match_count += 1
            elif comparison.decision == "retry":
                retry_count += 1
            with self._state.history.open_transaction():
                self._service.record_attempt(claim, attempt.result)
                log_position = self._append_attempt_entry(request, attempt)
                # A capture that fails after a non-match must not change the verdict to `retry`.
                if comparison.decision != "retry" or non_match_count == 0:
                    final_comparison = comparison
                    final_log_position = log_position
                if (
                    comparison.decision == "accept"
                    or non_match_count >= request.tries
                    or retry_count >= MAX_ACQUISITION_RETRIES
                    or attempt.has_timed_out
                    or self._service.get_lockout_error(claim)
                ):
                    return self._store_verdict(request, claim, final_comparison, final_log_position)
            if comparison.decision == "retry":
                event: messages.Event = messages.Retry(comparison.reasons, comparison.reason_codes)
            else:
                remaining_count = self._count_remaining_attempts(request, claim, non_match_count)
                event = messages.Miss(comparison.reasons, remaining_count)
            capture_source.emit_event(event)

    def _capture_attempt(
        self, request: messages.Verification, capture_source: CaptureSource, non_match_count: int
    ) -> _CapturedAttempt:
        """Capture and evaluate one signature, without recording the attempt."""
        claim = self._service.load_claim(request.user)
        self._service.check_lockout(claim)
        remaining_count = self._count_remaining_attempts(request, claim, non_match_count)
        try:
            probe = capture_source.capture_signature(
                non_match_count + 1,
                non_match_count + remaining_count,
                partial(self._service.warm_up_scorer, claim),
            )
            claim = self._service.reload_stale_claim(claim)
            result = self._service.evaluate_attempt(claim, probe)
        except AcquisitionError as error:
            return _CapturedAttempt(
                self._service.reload_stale_claim(claim),
                AttemptResult(ComparisonDecision.from_acquisition_error(error)),
                has_timed_out=isinstance(error, CaptureTimeoutError),
            )
        return _CapturedAttempt(claim, result, serialise_value((probe,)))

    def _count_remaining_attempts(
        self, request: messages.Verification, claim: ClaimContext, non_match_count: int
    ) -> int:
        """A lockout or a lockout delay ends the request, so it limits the attempts too."""
        failure_count = self._state.history.get_failure_count(claim.user.subject_id).count
        return min(request.tries - non_match_count, count_attempts_before_lockout(failure_count))

    def _append_attempt_entry(
        self, request: messages.Request, attempt: _CapturedAttempt
    ) -> LogPosition:
        result = attempt.result
        subject_id = attempt.claim.user.subject_id
        is_locked = bool(self._state.list_active_locks(subject_id))
        return self._recorder.append_audit_entry(
            request,
            result.verdict.decision,
            subject_id,
            model=attempt.claim.model_version,
            note="locked" if is_locked else None,
            reasons=result.verdict.reasons,
            log10_lr=result.verdict.log10_lr,
            signatures=attempt.serialised_signatures,
            is_adapted=result.adapted_template is not None,
            adapted_template=result.adapted_template,
            comparison=result.comparison,
        )

    def _store_verdict(
        self,
        request: messages.Verification,
        claim: ClaimContext,
        comparison: ComparisonDecision,
        log_position: LogPosition,
    ) -> messages.Verdict:
        subject_id = claim.user.subject_id
        verdict = self._recorder.sign_verdict(
            request, subject_id, comparison.decision, comparison.reasons, log_position
        )
        if comparison.decision == "retry":
            verdict = replace(verdict, reason_codes=comparison.reason_codes)
        elif comparison.decision == "reject":
            verdict = _add_lockout_fields(verdict, self._service.get_lockout_error(claim))
        return self._recorder.store_result(request, subject_id, verdict)


def _add_lockout_fields(
    verdict: messages.Verdict, lockout_error: LockoutError | LockoutDelayError | None
) -> messages.Verdict:
    if lockout_error is None:
        return verdict
    reasons = (*verdict.reasons, str(lockout_error))
    if isinstance(lockout_error, LockoutDelayError):
        return replace(verdict, reasons=reasons, retry_after_s=lockout_error.retry_after_s)
    return replace(verdict, reasons=reasons, locked=True)
