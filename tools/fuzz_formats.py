"""Fuzz the readers and writers of signature files with atheris, which is not a dependency.

    pip install atheris
    python tools/fuzz_formats.py DIRECTORY -max_total_time=300

DIRECTORY is the fuzzer's corpus: it keeps the inputs that reach new code. Put any sample files in
it first.
"""

import sys
import warnings
from copy import replace
from pathlib import Path

import atheris  # type: ignore[import-untyped, import-not-found, unused-ignore]
import numpy as np

from trainer.synthetic import SyntheticSubject

with atheris.instrument_imports(include=["edge.formats"]):
    from edge.errors import FormatError
    from edge.formats import parse_signature
    from edge.formats.errors import LossyConversionError
    from edge.formats.writing import render_signature, render_verified_signature

_SEED_FORMATS = ("csv", "inkml", "iso")
_SEED_STRIDE = 40  # short seeds fuzz faster
_TOKENS = "nan inf 1e-320 1e18 -1e18 1e308 null true [] {} 0001-01-01T00:00+23:59 * ? ' # \\\\ud800"


def check_input(data: bytes) -> None:
    """Parsing must raise FormatError, or give a valid signature that the text formats can store."""
    try:
        result = parse_signature(data, "a.hwr" if data.endswith(b"\n\n\n") else "a")
    except FormatError:
        return
    signature = result.signature
    for values in (signature.xy, signature.stroke, signature.t_ms, signature.pressure):
        if values is not None:
            assert len(values) == signature.point_count
            assert np.isfinite(values).all()
    assert set(np.diff(signature.stroke, prepend=0)) <= {0, 1}
    assert not signature.stroke[:1].any()
    result.to_dict()
    for format_name in (*_SEED_FORMATS, "svg"):
        try:
            render_verified_signature(signature, format_name)
        except FormatError as error:
            if format_name != "iso" and not isinstance(error, LossyConversionError):
                raise


def write_seeds(corpus_directory: Path) -> None:
    signature = SyntheticSubject(1).generate_genuine(0)
    assert signature.t_ms is not None
    short_signature = replace(
        signature,
        xy=signature.xy[::_SEED_STRIDE],
        stroke=np.zeros_like(signature.stroke[::_SEED_STRIDE]),
        t_ms=signature.t_ms[::_SEED_STRIDE],
        pressure=None,
    )
    corpus_directory.mkdir(exist_ok=True)
    for format_name in _SEED_FORMATS:
        content = render_signature(short_signature, format_name)
        (corpus_directory / f"seed.{format_name}").write_bytes(content)


def main() -> None:
    corpus_directory = Path(sys.argv[1])
    write_seeds(corpus_directory)
    dictionary_path = corpus_directory.with_suffix(".dict")
    dictionary_path.write_text("".join(f'"{token}"\n' for token in _TOKENS.split()))
    warnings.simplefilter("error")
    atheris.Setup([*sys.argv, f"-dict={dictionary_path}"], check_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
