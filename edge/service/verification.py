"""Verification at a terminal, with lockout, replay detection and template adaptation."""

import logging
import math
import time
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.common.crypto import compute_digest
from edge.common.identifiers import normalise_name
from edge.common.serialisation import serialise_value
from edge.features.preprocessing import PERIOD_MS
from edge.features.replay_detection import decode_replay_descriptors, encode_replay_descriptors
from edge.protocol.audit import ComparisonRecord, compute_model_version
from edge.protocol.payloads import UserRecord
from edge.scoring.scorer import ComparisonScores, Scorer, ScorerCache
from edge.service import lockout
from edge.service.errors import LockoutDelayError, LockoutError
from edge.signature import Float64Array, Signature
from edge.storage.history import HistoryDatabase
from edge.storage.state import TerminalState
from edge.verification.decision import ComparisonDecision, select_method
from edge.verification.settings import FleetSettings
from edge.verification.template_adaptation import (
    MAX_ADAPTED_TEMPLATES,
    create_adapted_template,
    is_eligible_for_adaptation,
)
from edge.verification.verifier import verify_probe

logger = logging.getLogger(__name__)

REPLAY_REASON = "a copy of an earlier signature"  # stored in audit entries
ADAPTATION_INTERVAL_S = 3600.0  # the minimum time between two adapted templates of one user


@dataclass(frozen=True)
class ClaimContext:
    """The data for verifying one claimed user. The slow parts are loaded on first use."""

    user_name: str
    user: UserRecord
    model_version: str
    settings: FleetSettings
    store_version: int
    history: HistoryDatabase
    scorer_cache: ScorerCache

    @cached_property
    def adapted_templates(self) -> tuple[bytes, ...]:
        """The newest of those from the desktop and from this terminal, without duplicates."""
        local_templates = self.history.get_adapted_templates(
            self.user.subject_id, self.model_version
        )
        if not self.settings.adaptation_enabled:
            return ()
        unique_templates = dict.fromkeys([*self.user.adapted_templates, *local_templates])
        return tuple(unique_templates)[-MAX_ADAPTED_TEMPLATES:]

    @cached_property
    def scorer(self) -> Scorer:
        return self.scorer_cache.get_scorer(self.user.model, self.adapted_templates)

    @cached_property
    def replay_descriptors(self) -> Sequence[Float64Array]:
        """Those of the user's reference signatures, and of earlier attempts at this terminal."""
        encoded_descriptors = self.history.get_replay_descriptors(self.user.subject_id)
        return [*self.scorer.replay_descriptors, *decode_replay_descriptors(encoded_descriptors)]


@dataclass(frozen=True, slots=True)
class AttemptResult:
    verdict: ComparisonDecision
    replay_descriptor: Float64Array | None = None  # None for a retry
    comparison: ComparisonRecord | None = None  # None for a retry
    adapted_template: bytes | None = None  # for `record_attempt` to store


class VerificationService:
    """It owns the terminal's scorer cache, so at most one user's model stays in memory."""

    def __init__(
        self, state: TerminalState, adaptation_interval_s: float = ADAPTATION_INTERVAL_S
    ) -> None:
        self._state = state
        self._adaptation_interval_s = adaptation_interval_s
        # By subject id, on the monotonic clock, because the wall clock may be wrong.
        self._last_adaptation_s: dict[bytes, float] = {}
        self._last_probe_had_pressure = True
        self._scorer_cache = ScorerCache()

    def release_scorer(self) -> None:
        self._scorer_cache.release_scorer()

    def check_signature(self, user: str, signature: Signature) -> ComparisonDecision:
        """Verify a signature from a file. It counts no attempt and changes nothing."""
        claim = self.load_claim(normalise_name(user))
        return _verify_claim(claim, signature, failure_count=0).verdict

    def load_claim(self, user_name: str) -> ClaimContext:
        store = self._state.store
        with store.open_transaction(writing=False):
            store_version = store.get_data_version()
            user = self._state.get_user(user_name)
            settings = store.get_rules().settings
        return ClaimContext(
            user_name=user_name,
            user=user,
            model_version=compute_model_version(user.model),
            settings=settings,
            store_version=store_version,
            history=self._state.history,
            scorer_cache=self._scorer_cache,
        )

    def warm_up_scorer(self, claim: ClaimContext) -> None:
        """Verify the user's own template while they sign, to load all that a verdict needs."""
        self.release_scorer()  # the previous user's model must not be in memory beside this one
        template = claim.scorer.model.templates[0]
        sample_count = len(template.xy)
        probe = Signature(
            xy=template.xy,
            stroke=np.zeros(sample_count, int),
            t_ms=PERIOD_MS * np.arange(sample_count, dtype=float),
            pressure=template.pressure if self._last_probe_had_pressure else None,
        )
        _verify_claim(claim, probe, failure_count=0)
        if claim.settings.adaptation_enabled:
            self._scorer_cache.get_scorer(claim.user.model)  # for `create_adapted_template`

    def reload_stale_claim(self, claim: ClaimContext) -> ClaimContext:
        """Return a new claim if an update was installed since `claim` was loaded."""
        if claim.store_version == self._state.store.get_data_version():
            return claim
        logger.debug("the store changed during the capture; reloading the claim")
        current_claim = self.load_claim(claim.user_name)
        self.check_lockout(current_claim)
        return current_claim

    def get_lockout_error(self, claim: ClaimContext) -> LockoutError | LockoutDelayError | None:
        return lockout.get_lockout_error(self._state, claim.user_name, claim.user.subject_id)

    def check_lockout(self, claim: ClaimContext) -> None:
        error = self.get_lockout_error(claim)
        if error:
            raise error

    def evaluate_attempt(self, claim: ClaimContext, probe: Signature) -> AttemptResult:
        """Verify a captured `probe`. Pass the result to `record_attempt`."""
        self._last_probe_had_pressure = probe.has_pressure
        failure_count = self._state.history.get_failure_count(claim.user.subject_id).count
        attempt = _verify_claim(claim, probe, failure_count)
        if not (self._is_adaptation_due(claim) and is_eligible_for_adaptation(attempt.verdict)):
            return attempt
        unadapted_scorer = self._scorer_cache.get_scorer(claim.user.model)
        template = create_adapted_template(unadapted_scorer, claim.settings, claim.user_name, probe)
        if template is None:
            return attempt
        return replace(attempt, adapted_template=serialise_value(template))

    def record_attempt(self, claim: ClaimContext, attempt: AttemptResult) -> None:
        """Store `attempt`, unless it is a retry. It needs a transaction on the history."""
        if attempt.replay_descriptor is None:
            return
        history = self._state.history
        subject_id = claim.user.subject_id
        is_accepted = attempt.verdict.decision == "accept"
        encoded_descriptor = encode_replay_descriptors([attempt.replay_descriptor])
        history.add_attempt(subject_id, encoded_descriptor, accepted=is_accepted)
        lockout.update_failure_count(history, subject_id, is_accepted=is_accepted)
        if attempt.adapted_template:
            history.add_adapted_template(
                subject_id, claim.model_version, attempt.adapted_template, MAX_ADAPTED_TEMPLATES
            )
            self._last_adaptation_s[subject_id] = time.monotonic()
            logger.info("template adaptation: stored a template")

    def _is_adaptation_due(self, claim: ClaimContext) -> bool:
        elapsed_s = time.monotonic() - self._last_adaptation_s.get(claim.user.subject_id, -math.inf)
        return claim.settings.adaptation_enabled and elapsed_s >= self._adaptation_interval_s


def _verify_claim(claim: ClaimContext, probe: Signature, failure_count: int) -> AttemptResult:
    """Replay detection overrides an acceptance. A non-match keeps its own reasons."""
    result = verify_probe(
        claim.scorer,
        claim.settings,
        claim.user_name,
        probe,
        failure_count=failure_count,
        replay_descriptors=claim.replay_descriptors,
    )
    verdict = result.verdict
    if result.scores is None:
        return AttemptResult(verdict)
    if verdict.decision == "accept" and result.is_replay:
        verdict = ComparisonDecision("reject", verdict.log10_lr, (REPLAY_REASON,))
    comparison = _create_comparison_record(claim, result.scores, failure_count)
    return AttemptResult(verdict, result.scores.replay_descriptor, comparison)


def _create_comparison_record(
    claim: ClaimContext, scores: ComparisonScores, failure_count: int
) -> ComparisonRecord:
    settings = claim.settings
    method = select_method(scores, settings)
    calibration = settings.calibration.get_method_calibration(method, bool(scores["pressure"]))
    parameters = calibration.get_parameters(claim.user_name)
    return ComparisonRecord(
        method=method,
        policy=settings.policy,
        failure_count=failure_count,
        population=settings.calibration.population,
        calibration=replace(calibration, parameters=parameters, per_user={}),
        scores={name: float(value) for name, value in scores.items()},
        adapted_templates=tuple(map(compute_digest, claim.adapted_templates)),
    )
