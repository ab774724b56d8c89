import base64
import json
import os
import subprocess
import sys

import pytest

from edge.errors import FormatError
from edge.formats import MAX_FILE_BYTES, parse_signature, read_signature
from edge.formats.errors import FormatLimitError, UnsupportedFormatError


@pytest.mark.parametrize(
    ("data", "description"),
    [
        (b"\x89PNG\r\n\x1a\n", "PNG image"),
        (base64.b64encode(b"\x89PNG\r\n\x1a\n"), "PNG image"),
        (b"\xff\xd8\xff\xe0", "JPEG image"),
        (b"GIF89a", "GIF image"),
        (b"BM6\x10\0\0\0\0", "BMP image"),
        (b"MM\0*", "TIFF image"),
        (b"%PDF-1.7", "PDF"),
        (b'<?xml version="1.0"?><!DOCTYPE svg PUBLIC "a" "b"><svg/>', "SVG image.*toData"),
        (b"data:image/png;base64,AAAA", "data URL.*toData"),
        (b"FS\xc7\x01\x02", "Wacom FSS"),
        (base64.b64encode(b"FS\xc7\x01\x02"), "Wacom FSS"),
        (b"RIFF\0\0\0\0UINK", "Wacom UIM"),
        (b"RIFF\n\0\0\0WILL", "Wacom WILL"),
        (b"PK\3\4", "workbook"),
        (b"SCD\x00020\0", "compression format"),
        (b"\x5f\x2e\x82\x01\x00", "compact format"),
        (b"<a:SignatureSignTimeSeries/>", "XML encoding of ISO"),
        (bytes(range(200, 0, -1)), "signotec"),
    ],
    ids=range(18),
)
def test_unsupported_format_is_named_regardless_of_suffix(data, description):
    with pytest.raises(UnsupportedFormatError, match=f"^slip.csv: .*{description}"):
        parse_signature(data, "slip.csv")


def test_oversized_data_is_rejected():
    with pytest.raises(FormatLimitError, match=r"^slip\.csv: larger than the limit"):
        parse_signature(bytes(MAX_FILE_BYTES + 1), "slip.csv")


def test_oversized_file_is_rejected(tmp_path):
    (tmp_path / "large").write_bytes(b"1" * (MAX_FILE_BYTES + 1))
    with pytest.raises(FormatError, match="larger than the limit"):
        read_signature(tmp_path / "large")


def test_named_pipe_is_rejected_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FormatError, match="not a regular file"):
        read_signature(tmp_path / "pipe")


def test_importing_formats_does_not_load_charset_normalizer():
    script = "import sys, edge.formats; assert 'charset_normalizer' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_real_sample_files_give_expected_values(shared, empty_deployment):
    sample_directory = shared / "formats" / "samples"
    samples = json.loads((sample_directory / "expected.json").read_text())
    assert samples
    for file_name, sample in samples.items():
        path = sample_directory / file_name
        if sample.get("refuse"):
            assert "Wacom UIM" in empty_deployment.run_trainer("inspect", path, status=2).stderr
            continue
        (record,) = empty_deployment.run_trainer("inspect", path, "--json").records
        expected = {key: sample[key] for key in sample.keys() - {"note", "samples_in_file"}}
        assert {key: record[key] for key in expected} == expected, file_name
