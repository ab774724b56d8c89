"""`padsign remove`: erase users, and retrain the forests that had them in the negative class."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.common.identifiers import normalise_name
from trainer.common.progress import ProgressCallback
from trainer.training.runner import TrainingResult, train_pending_users
from trainer.users.forest_scores import archive_forest_scores
from trainer.workspace.database import Workspace
from trainer.workspace.erasures import erase_users, format_erasure_id, has_legal_hold


@dataclass(frozen=True, slots=True)
class UserRemovalResult:
    user: str
    erasure_ids: list[str]  # one for each time that the id was enrolled
    has_legal_hold: bool

    def format_text(self) -> str:
        if not self.erasure_ids:
            return f"{self.user} is not enrolled; an interrupted erasure is now finished"
        summary = f"{self.user} is erased here"
        if self.has_legal_hold:
            summary += ", except for the evidence of their decisions, which is under a legal hold"
        return (
            f"{summary}. `padsign fleet` follows it on the terminals as "
            f"erasure {', '.join(self.erasure_ids)}. Next: padsign push DRIVE"
        )


def remove_users(
    workspace: Workspace, user_names: Sequence[str], progress: ProgressCallback | None = None
) -> tuple[list[UserRemovalResult], TrainingResult]:
    """After an interruption, the same call finishes the work."""
    distinct_names = list(dict.fromkeys(map(normalise_name, user_names)))
    archive_forest_scores(workspace, distinct_names)
    results = []
    for user_name, subject_ids in erase_users(workspace, distinct_names).items():
        erasure_ids = list(map(format_erasure_id, subject_ids))
        is_held = has_legal_hold(workspace, user_name)
        results.append(UserRemovalResult(user_name, erasure_ids, is_held))
    return results, train_pending_users(workspace, progress, only_erasing=True)
