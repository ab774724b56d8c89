"""An attended enrolment: capture signatures one at a time until enough pass the quality checks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from edge.enrolment.progress import MIN_REFERENCE_COUNT, REQUIRED_REFERENCE_COUNT, describe_progress
from edge.enrolment.quality import OUTLIER, QualityAssessment, SampleRejection, assess_quality
from edge.errors import AcquisitionError
from edge.pad import CaptureTimeoutError
from edge.signature import Signature

_MAX_FAILURE_COUNT = 4  # then the operator decides how to continue
_UNLIKE_FIRST = SampleRejection(OUTLIER.code, "unlike the first; sign in the usual way")
_SIGNER_CHANGE_REASON = (
    "the later signatures do not agree with the first; check that the same person signs, and "
    "discard the enrolment if the first was at fault"
)


@dataclass(slots=True)
class EnrolmentSession:
    accepted_samples: list[Signature] = field(default_factory=list)
    failure_count: int = 0
    quality_grade: str | None = None  # None while too few samples are accepted
    stop_reason: str | None = None  # why the operator must decide before the next capture
    reason_codes: tuple[str, ...] = ()  # one for each reason that `capture_sample` last returned

    @property
    def is_complete(self) -> bool:
        return len(self.accepted_samples) >= REQUIRED_REFERENCE_COUNT

    def reset_attempts(self) -> None:
        self.failure_count = 0
        self.stop_reason = None

    def capture_remaining(
        self, capture: Callable[[int], Signature], on_reasons: Callable[[list[str]], None]
    ) -> None:
        """Call `capture` with each signature's number until the enrolment is complete.

        Raises AcquisitionError or the pad's error if it stops early; `accepted_samples` is kept.
        """
        self.reset_attempts()
        while not self.is_complete:
            if self.stop_reason:
                raise AcquisitionError(self.stop_reason)
            signature_number = len(self.accepted_samples) + 1
            reasons = self.capture_sample(partial(capture, signature_number))
            if reasons:
                on_reasons(reasons)

    def capture_sample(self, capture: Callable[[], Signature]) -> list[str]:
        """Capture one signature, and return a reason for each sample that is now rejected.

        A new signature can show that an earlier one is an outlier.
        """
        try:
            samples = [*self.accepted_samples, capture()]
        except CaptureTimeoutError:
            raise
        except AcquisitionError as error:
            self._add_failures(1)
            self.reason_codes = (error.code,)
            return [f"Not taken: {error}"]
        assessment = self._assess_samples(samples)
        self.accepted_samples = [samples[index] for index in assessment.accepted_indices]
        self.quality_grade = assessment.quality_grade
        self._add_failures(len(assessment.rejections))
        self.reason_codes = tuple(rejection.code for rejection in assessment.rejections.values())
        return [
            f"Signature {index + 1} is left out: {reason}"
            for index, reason in assessment.rejection_reasons.items()
        ]

    def require_quality_grade(self) -> str:
        if self.quality_grade is None:
            progress = describe_progress(len(self.accepted_samples))
            raise AcquisitionError(
                f"{progress} taken, and at least {MIN_REFERENCE_COUNT} are needed",
                "continue signing",
            )
        return self.quality_grade

    def _assess_samples(self, samples: list[Signature]) -> QualityAssessment:
        """Assess `samples`, but never let a later signer's majority displace the first signer."""
        assessment = assess_quality(samples)
        outlier_indices = [
            index for index, rejection in assessment.rejections.items() if rejection == OUTLIER
        ]
        if 0 in outlier_indices and not assessment.conflicting_clusters:
            self.stop_reason = _SIGNER_CHANGE_REASON
            later_indices = range(1, len(samples))
            return QualityAssessment([0], dict.fromkeys(later_indices, _UNLIKE_FIRST), None)
        if len(outlier_indices) > 1:
            new_index = len(self.accepted_samples)
            previous_indices = list(range(new_index))
            return QualityAssessment(previous_indices, {new_index: OUTLIER}, self.quality_grade)
        return assessment

    def _add_failures(self, failure_count: int) -> None:
        self.failure_count += failure_count
        if self.failure_count >= _MAX_FAILURE_COUNT and not self.stop_reason:
            self.stop_reason = (
                f"{self.failure_count} signatures could not be used, for the reasons given"
            )
