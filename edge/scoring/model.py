"""One user's model: the trainer fits it, a USB drive carries it, and a terminal scores with it.

The order of the fields and their `name=` keys are part of the stored format.
"""

from copy import replace

import msgspec

from edge.common.serialisation import deserialise_value, has_valid_checksum, serialise_value
from edge.errors import CorruptModelError
from edge.features.normalisation import Normalisation
from edge.features.preprocessing import Trace
from edge.features.quantisation import QuantisedTrace
from edge.scoring.dtw_comparator import ReferenceVariation
from edge.scoring.forest import Forest
from edge.scoring.gmm import Gmm
from edge.scoring.hmm import Codebook, Hmm
from edge.scoring.mahalanobis import MahalanobisPreclassifier
from edge.signature import Float64Array

MODEL_FORMAT = 1  # the first byte of a serialised model; also increment it if a feature changes


class GmmHmmModel(msgspec.Struct, frozen=True, eq=False):
    """The GMM and the HMM. Each `min_` field is the minimum over the references."""

    gmm: Gmm
    codebook: Codebook
    hmm: Hmm
    min_gmm_log_likelihood: float = msgspec.field(name="least_gmm")
    min_hmm_log_likelihood: float = msgspec.field(name="least_hmm")
    min_segment_count: int = msgspec.field(name="least_segments")


class ModelVariant(msgspec.Struct, frozen=True, eq=False):
    """The parts that are fitted twice: with pressure, and without."""

    variation: ReferenceVariation
    # By feature set.
    preclassifiers: dict[str, MahalanobisPreclassifier] = msgspec.field(
        name="gates", default_factory=dict
    )
    gmm_hmm: GmmHmmModel | None = msgspec.field(name="stages", default=None)


class UserModel(msgspec.Struct, frozen=True, eq=False):
    """An untrained model has no forests, preclassifiers, GMM or HMM, so it serves only DTW."""

    normalisation: Normalisation = msgspec.field(name="frame")
    templates: tuple[Trace, ...]  # the normalised references, with the medoid first
    with_pressure: ModelVariant | None  # None unless every reference has pressure
    without_pressure: ModelVariant
    asf: tuple[str, ...] = ()  # the time functions of the ASF forest
    forests: dict[str, Forest] = msgspec.field(default_factory=dict)  # by feature set
    # Of reference signatures that have been replaced.
    retired_replay_descriptors: tuple[Float64Array, ...] = msgspec.field(name="retired", default=())

    def to_bytes(self) -> bytes:
        """Serialise the model. The templates are quantised; everything else is exact."""
        quantised_templates = tuple(map(QuantisedTrace.from_trace, self.templates))
        payload = serialise_value((replace(self, templates=()), quantised_templates))
        return bytes([MODEL_FORMAT]) + payload

    @classmethod
    def from_bytes(cls, data: bytes) -> UserModel:
        if data[:1] != bytes([MODEL_FORMAT]):
            raise CorruptModelError(f"it is not in format {MODEL_FORMAT}, which this padsign reads")
        try:
            model, quantised_templates = deserialise_value(
                data[1:], tuple[UserModel, tuple[QuantisedTrace, ...]]
            )
            templates = tuple(template.to_trace() for template in quantised_templates)
        except ValueError as error:
            raise CorruptModelError(f"its bytes are damaged: {error}") from None
        return replace(model, templates=templates)


def is_model_intact(data: bytes) -> bool:
    """Check the format byte and the checksum of a serialised model, without parsing it."""
    return data[:1] == bytes([MODEL_FORMAT]) and has_valid_checksum(data[1:])
