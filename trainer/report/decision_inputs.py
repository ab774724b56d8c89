"""Find the references, the model and the adapted templates that a logged decision used."""

from collections.abc import Iterator
from dataclasses import dataclass

from edge.common.crypto import compute_digest
from edge.common.serialisation import has_valid_checksum, serialise_value
from edge.enrolment.templates import create_template_model
from edge.errors import PadsignError
from edge.protocol.audit import AuditDetail, AuditEntry
from edge.scoring.scorer import ScorerCache
from edge.signature import Signature
from edge.verification.template_adaptation import MAX_ADAPTED_TEMPLATES
from trainer.fleet import enrolments
from trainer.fleet.audit_logs import deserialise_detail_signatures, iter_audit_entries
from trainer.workspace import archive, terminals
from trainer.workspace.audit_entries import list_subject_entries
from trainer.workspace.database import Workspace, deserialise_references
from trainer.workspace.erasures import is_erased
from trainer.workspace.users import were_references_replaced_since

type SerialisedTemplates = tuple[bytes, ...]  # In the order in which the comparison used them.


class IrreproducibleDecisionError(PadsignError):
    """`cause` is a clause that says why the report on a logged decision has no finding."""

    code = "irreproducible_decision"


@dataclass(frozen=True, slots=True)
class LoggedDecision:
    terminal: terminals.TerminalRecord
    entry: AuditEntry
    detail: AuditDetail

    @property
    def subject_id(self) -> bytes:
        return self.entry.subject_id or b""


@dataclass(frozen=True, slots=True)
class DecisionModel:
    references: tuple[Signature, ...]
    model: bytes
    forest_scores: dict[str, float] | None = None  # Set only if the forests were erased.
    caveat: str | None = None  # Set if `references` are not the user's current ones.


def find_decision_model(workspace: Workspace, decision: LoggedDecision) -> DecisionModel:
    """Return the model whose version the entry names, and never another one."""
    stored_model = archive.find_model(workspace, decision.subject_id, decision.entry.model or "")
    if stored_model is None:
        return _rebuild_terminal_model(workspace, decision)
    if stored_model.model is None:
        raise IrreproducibleDecisionError("the archived model that it used is corrupt")
    if stored_model.references is None or not has_valid_checksum(stored_model.references):
        raise IrreproducibleDecisionError("the stored references that it used are corrupt")
    current_references = archive.read_current_references(workspace, decision.subject_id)
    caveat = None
    if current_references is None:
        caveat = "This user has been removed. A legal hold keeps the references of that day."
    elif current_references != stored_model.references:
        caveat = "The references have since been replaced. This page uses those of that day."
    references = deserialise_references(decision.detail.user, stored_model.references)
    forest_scores = None
    if stored_model.are_forests_erased:
        forest_scores = _get_forest_scores(workspace, decision)
    return DecisionModel(references, stored_model.model, forest_scores, caveat)


def _get_forest_scores(workspace: Workspace, decision: LoggedDecision) -> dict[str, float]:
    if decision.detail.comparison is None:
        return archive.read_forest_scores(workspace, decision.entry)
    scores = decision.detail.comparison.scores
    return {name: score for name, score in scores.items() if name.startswith("forest.")}


def _rebuild_terminal_model(workspace: Workspace, decision: LoggedDecision) -> DecisionModel:
    """A terminal fits a model at enrolment, and logs the references with that model's version."""
    for entry, detail in _iter_earlier_entries(workspace, decision):
        if entry.kind == "enrolment" and detail.signatures:
            references = deserialise_detail_signatures(detail)
            status = enrolments.get_enrolment_status(workspace, decision.subject_id)
            caveat = f"The references were given at a terminal, and that enrolment is {status}."
            model = create_template_model(references).to_bytes()
            return DecisionModel(references, model, caveat=caveat)
    raise IrreproducibleDecisionError(_describe_missing_model(workspace, decision))


def _describe_missing_model(workspace: Workspace, decision: LoggedDecision) -> str:
    if decision.detail.comparison:
        return (
            f"the model {decision.entry.model} that it used is not in this workspace: it was "
            "corrupt, it is newer than a restored backup, or format 1 discarded it"
        )
    if were_references_replaced_since(workspace, decision.subject_id, decision.entry.update):
        return "the references that it used were replaced, and format 1 discarded them"
    if is_erased(workspace, decision.subject_id):
        return "the user was removed, and format 1 discarded the references that it used"
    return "the model that it used was retrained, and format 1 discarded it"


def list_template_candidates(
    workspace: Workspace, decision: LoggedDecision, model: bytes
) -> list[SerialisedTemplates]:
    """Return the sets of adapted templates that the decision may have used, most likely first.

    A format 2 entry names its templates, so it has one set.
    """
    comparison = decision.detail.comparison
    if comparison and not comparison.adapted_templates:
        return [()]
    archived_templates = archive.read_templates(workspace, decision.subject_id)
    desktop_templates = list(filter(has_valid_checksum, archived_templates))
    rebuilt_templates = _rebuild_format_1_templates(workspace, decision, model)
    if comparison is None:
        return _combine_format_1_templates(desktop_templates, rebuilt_templates)
    subject_entries = list_subject_entries(workspace, decision.subject_id)
    logged_templates = [
        detail.adapted_template for _, detail in subject_entries if detail.adapted_template
    ]
    known_templates = desktop_templates + logged_templates + rebuilt_templates
    templates_by_digest = {compute_digest(template): template for template in known_templates}
    # A template rebuilt on another processor differs in its last bits. The terminal's own
    # templates come last, so their positions identify them.
    unmatched_digests = [
        digest for digest in comparison.adapted_templates if digest not in templates_by_digest
    ]
    if len(rebuilt_templates) < len(unmatched_digests):
        raise IrreproducibleDecisionError("an adapted template that it used is missing or corrupt")
    templates_by_digest.update(
        zip(reversed(unmatched_digests), reversed(rebuilt_templates), strict=False)
    )
    return [tuple(templates_by_digest[digest] for digest in comparison.adapted_templates)]


def _combine_format_1_templates(
    desktop_templates: list[bytes], terminal_templates: list[bytes]
) -> list[SerialisedTemplates]:
    """A terminal used the desktop's templates of its last update, and then its own later ones."""
    candidates = [tuple(terminal_templates), ()]
    for desktop_count in range(min(len(desktop_templates), MAX_ADAPTED_TEMPLATES) + 1):
        for start_index in range(len(terminal_templates) + 1):
            templates = [*desktop_templates[:desktop_count], *terminal_templates[start_index:]]
            candidates.append(tuple(dict.fromkeys(templates))[-MAX_ADAPTED_TEMPLATES:])
    return list(dict.fromkeys(candidates))


def _rebuild_format_1_templates(
    workspace: Workspace, decision: LoggedDecision, model: bytes
) -> list[bytes]:
    """Format 1 logged only the signature from which the terminal derived a template."""
    source_details = [
        detail
        for entry, detail in _iter_earlier_entries(workspace, decision)
        if detail.is_adapted and detail.adapted_template is None
    ]
    scorer_cache = ScorerCache()
    templates = []
    for detail in source_details[-MAX_ADAPTED_TEMPLATES:]:
        signature = deserialise_detail_signatures(detail)[0]
        scores = scorer_cache.get_scorer(model).compute_scores(signature, sources=())
        templates.append(serialise_value(scores.trace))
    return templates


def _iter_earlier_entries(
    workspace: Workspace, decision: LoggedDecision
) -> Iterator[tuple[AuditEntry, AuditDetail]]:
    """Yield the terminal's earlier entries with the same subject and the same model version."""
    for entry, detail in iter_audit_entries(workspace, decision.terminal, decision.detail.user):
        if entry.number >= decision.entry.number:
            return
        if (
            detail
            and entry.subject_id == decision.subject_id
            and entry.model == decision.entry.model
        ):
            yield entry, detail
