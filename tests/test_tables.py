import pandas as pd
import pytest

from mapkit.errors import TableError
from mapkit.tables import read_table

COLUMNS = {"box_x": ("left",), "name": ()}


def read(tmp_path, content):
    (path := tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        "box_x,name\n1.5,a b\n-2,NA\n",
        "\ufeffBOX X;Name\r\n1,5;a b\r\n-2;NA",
        'Boxes: box_x and name\n\nname\tLeft\t\n"a b"\t 1.5\t\n\t\t\nNA\t\N{MINUS SIGN}2\t\n',
        'sep=,\nbox_x, name\n"1,5", a b\n# a comment\n-2, NA\n\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    table = read(tmp_path, text)
    assert (table.numbers("box_x").tolist(), list(table.cells["name"])) == ([1.5, -2], ["a b", "NA"])


def test_a_data_frame_is_read_like_a_file():
    table = read_table(pd.DataFrame({"Left": [0.1 + 0.2, None], "NAME": ["a", None]}), COLUMNS)
    assert table.numbers("box_x").tolist() == [0.1 + 0.2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title\nbox_x,name\n1,a\n\nwide,b\n", "row 5: box_x is 'wide'"),
        ("box_x,name\n,a\n", "row 2: box_x is empty"),
        ("box_x,name\n1,5,a\n", "row 2: it has more cells"),
        ('box_x,name\n"1,234",a\n', "thousands or decimals"),
        ("box_x;name\n2.012;a\n420;b\n", "thousands or decimals"),
        ("box_x,name\n#N/A,a\n", "row 2: box_x is '#N/A'"),
        ("box_x;name\n1.234,5;a\n", "not a plain number"),
        ("box_x,left,name\n1,2,a\n", "two columns for box_x"),
        ("x,name\n1,a\n", "no column box_x"),
        ("", "no column"),
        ("box_x,name\n1,é\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(TableError, match=cause):
        read(tmp_path, content).numbers("box_x")
