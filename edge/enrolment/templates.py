"""Create the DTW comparator's templates from the reference signatures."""

from collections.abc import Sequence

from edge.features.normalisation import Normalisation
from edge.features.preprocessing import Trace, preprocess_signature
from edge.scoring.affine_alignment import find_medoid_index
from edge.scoring.dtw_comparator import DtwComparator, extract_strided_features
from edge.scoring.model import ModelVariant, UserModel
from edge.signature import Signature


def normalise_references(references: Sequence[Signature]) -> tuple[Normalisation, list[Trace]]:
    """Return the normalisation and the normalised traces, with pressure only if all have it."""
    traces = [preprocess_signature(reference) for reference in references]
    if any(trace.pressure is None for trace in traces):
        traces = [trace.drop_pressure() for trace in traces]
    normalisation = Normalisation.from_references(references, traces)
    return normalisation, list(map(normalisation.normalise_trace, references, traces, strict=True))


def create_template_model(references: Sequence[Signature]) -> UserModel:
    """Return an untrained model, which is enough for the `aligned` method."""
    normalisation, traces = normalise_references(references)
    medoid_index = find_medoid_index([extract_strided_features(traces, trace) for trace in traces])
    templates = (traces[medoid_index], *traces[:medoid_index], *traces[medoid_index + 1 :])
    return UserModel(
        normalisation=normalisation,
        templates=templates,
        with_pressure=None if templates[0].pressure is None else _create_variant(templates),
        without_pressure=_create_variant([template.drop_pressure() for template in templates]),
    )


def _create_variant(templates: Sequence[Trace]) -> ModelVariant:
    return ModelVariant(DtwComparator(templates).compute_variation())
