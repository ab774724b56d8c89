"""Seeded synthetic subjects, with natural variation and skilled forgeries."""

from trainer.synthetic.subject import SyntheticSubject

__all__ = ["SyntheticSubject"]
