import pytest

from edge.errors import FormatError
from tests.helpers.formats import parse_content


@pytest.mark.parametrize(
    ("name", "text", "t_ms"),
    [
        (
            "U1S1.TXT",
            "3\r\n1 5 100 0 9 9 7\r\n2 6 110 1 9 9 8\r\n3 7 190 0 9 9 9\r\n",
            [100, 110, 190],
        ),
        (
            "a.sig",
            "X, Y, TStamp, Pres., EndPts\nDataSize: 3\n1 5 0 7 0\n2 6 9 8 1\n3 7 90 9 1\n",
            [0, 9, 90],
        ),
        ("a.hwr", "0 0 0\n1 5 7\n2 6 8\n9 9 0\n3 7 9\n", [5, 10, 20]),
        ("a.HWR", "X Y P AZ EL\n1 5 7 0 0\n2 6 8 0 0\n9 9 0 0 0\n3 7 9 0 0\n", [0, 5, 15]),
    ],
)
def test_corpus_file_gives_strokes_with_y_flipped(name, text, t_ms):
    signature = parse_content(text, name)

    assert signature.xy.tolist() == [[1, -5], [2, -6], [3, -7]]
    assert signature.stroke.tolist() == [0, 0, 1]
    assert signature.pressure.tolist() == [7, 8, 9]
    assert signature.t_ms.tolist() == t_ms


def test_svc2004_with_four_columns_has_no_pressure():
    assert not parse_content("2\n1 5 100 0\n2 6 110 1\n").has_pressure


def test_corpus_file_with_fewer_points_than_declared_is_rejected():
    with pytest.raises(FormatError, match="declares 3 points but 2 follow"):
        parse_content("3\n1 5 100 0\n2 6 110 1\n")
