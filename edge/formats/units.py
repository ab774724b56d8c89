"""Conversion factors for the units that signature files name."""

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 1e-3, "ns": 1e-6}  # largest unit first
MM_PER_UNIT = {
    "mm": 1.0,
    "cm": 10.0,
    "m": 1000.0,
    "in": 25.4,
    "himetric": 0.01,
    "pt": 25.4 / 72,
    "pc": 25.4 / 6,
}
