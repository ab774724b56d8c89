"""Save the forest scores of format 1 decisions, which did not log them, before an erasure."""

from collections.abc import Iterable
from contextlib import suppress

from edge.errors import PadsignError
from edge.scoring.scorer import ScorerCache
from trainer.workspace import archive
from trainer.workspace.audit_entries import list_subject_entries
from trainer.workspace.database import Workspace, deserialise_references


def archive_forest_scores(workspace: Workspace, erased_names: Iterable[str]) -> None:
    """Archive the scores of each collected decision whose forests this erasure may delete."""
    subject_ids = set()
    for user_name in erased_names:
        if user_row_id := workspace.find_user_row_id(user_name):
            subject_ids.update(archive.list_dependent_subject_ids(workspace, user_row_id))
    scorer_cache = ScorerCache()
    for subject_id in subject_ids:
        for entry, detail in list_subject_entries(workspace, subject_id):
            if detail.comparison or detail.log10_lr is None:  # logged scores, or no decision
                continue
            stored_model = archive.find_model(workspace, subject_id, entry.model or "")
            if not (stored_model and stored_model.model) or stored_model.are_forests_erased:
                continue
            with suppress(PadsignError):  # An unusable model must not block the erasure.
                scorer = scorer_cache.get_scorer(stored_model.model)
                probe = deserialise_references(detail.user, detail.signatures or b"")[0]
                keys = [f"forest.{name}" for name in scorer.model.forests]
                comparison_scores = scorer.compute_scores(probe, sources=keys)
                forest_scores = {key: comparison_scores[key] for key in keys}
                with workspace.open_transaction():
                    archive.save_forest_scores(workspace, entry, forest_scores)
