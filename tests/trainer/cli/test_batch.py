import pytest

from edge.errors import FormatError
from trainer.cli.batch import read_batch

BATCH = "user,file\n#7,a b.csv\nJos\u00e9,in/c.csv\n"


@pytest.mark.parametrize(
    "data",
    [
        BATCH.encode(),
        BATCH.encode("utf-8-sig"),
        BATCH.encode("cp1252"),
        BATCH.replace(",", "\t").encode("utf-16"),
        ("sep=;\nSlips\n\n" + BATCH.replace(",", " ; ").replace("\n", ";\r\n;;\r\n")).encode(),
        BATCH.replace("user,file", "User ID,File name").replace("in/", "in\\").encode(),
        BATCH.replace("user,file", "Customer ID,Signature file").encode(),
        BATCH.replace("a b.csv", '"""a b.csv"""').encode(),
        "\n".join(f'"{line}"' for line in BATCH.splitlines()).encode(),
        (BATCH + "# checked\n").encode(),
    ],
    ids=range(10),
)
def test_batch_list_variant_gives_same_entries(tmp_path, data):
    (tmp_path / "in").mkdir()
    expected = [("#7", tmp_path / "a b.csv"), ("Jos\u00e9", tmp_path / "in" / "c.csv")]
    for _, path in expected:
        path.touch()
    (tmp_path / "list").write_bytes(data)

    assert read_batch(tmp_path / "list") == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (BATCH.replace("#7", "").encode(), "line 2 lacks its user"),
        (b'user,file\nada,"a.csv\nada,b.csv\n', "quote that is not closed"),
        (b"ada,a.csv\n", "columns user and file"),
        (b"PK\3\4", "save it as CSV"),
    ],
)
def test_invalid_batch_list_is_rejected_with_cause(tmp_path, data, cause):
    (tmp_path / "list").write_bytes(data)
    with pytest.raises(FormatError, match=cause):
        read_batch(tmp_path / "list")
