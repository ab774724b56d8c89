"""The median size and pressure of a user's references, and whether a probe's are comparable."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.features.preprocessing import Trace
from edge.signature import Signature


@dataclass(frozen=True, slots=True)
class Normalisation:
    """The field names are stored in models."""

    in_mm: bool  # true of every reference
    source: str | None  # None unless all references have the same source and units
    size: float
    pressure: float

    @classmethod
    def from_references(
        cls, references: Sequence[Signature], traces: Sequence[Trace]
    ) -> Normalisation:
        origins = {(reference.source, reference.in_mm) for reference in references}
        return cls(
            in_mm=all(reference.in_mm for reference in references),
            source=references[0].source if len(origins) == 1 else None,
            size=float(np.median([trace.size for trace in traces])),
            pressure=float(np.median([trace.mean_pressure for trace in traces])),
        )

    def is_size_comparable(self, signature: Signature) -> bool:
        return (self.in_mm and signature.in_mm) or self.is_pressure_comparable(signature)

    def is_pressure_comparable(self, signature: Signature) -> bool:
        """Pad models differ in pressure range and response, so `source` must be the same."""
        is_same_source = self.source is not None and signature.source == self.source
        return is_same_source and signature.in_mm == self.in_mm

    def normalise_trace(self, signature: Signature, trace: Trace) -> Trace:
        """Return `trace`, which is preprocessed `signature`, in units of `size` and `pressure`.

        A quantity that is not comparable is scaled to exactly 1, so it does not affect a score.
        """
        size = self.size if self.is_size_comparable(signature) else trace.size
        level = self.pressure if self.is_pressure_comparable(signature) else trace.mean_pressure
        pressure = None if trace.pressure is None else trace.pressure / level
        return Trace(trace.xy / size, pressure, trace.down)
