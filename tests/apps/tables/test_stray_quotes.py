"""Rows that stray quotes have joined are reported, and cells with several lines are not."""

import csv

import pytest

from reflectfsm._apps.tables.rows import InputFile

CELLS = [
    "Acme\nNet £2,697.50\nTotal £3,237.00",
    "Acme\n\nTotal $1,203,237",
    "Dear Bob,\nthe lamp came late, and broken.\nSadly, it is the second one.\nAl",
    "12 High Street, Leeds\nWest Yorkshire, UK",
    'She said "no, thanks"\nand left, at once',
]


def write(path, rows, **options):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("row_id", ["7", "D005", "Tea pot"])
@pytest.mark.parametrize("header", ["id prompt", "id prompt note", "id note prompt"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_cell_with_several_lines_gets_no_warning(tmp_path, capsys, cell, row_id, header, quoting):
    values = {"id": row_id, "prompt": cell, "note": "new"}
    names = header.split()
    write(tmp_path / "in.csv", [names, [values[name] for name in names]], quoting=quoting)
    assert [row.prompt for row in InputFile(tmp_path / "in.csv").rows()] == [cell]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "text",
    [
        'id,prompt\n1,"Hi\n2,Lamp\n3,A 15"\n',
        'id,prompt\n1,"Hi\n2,100 lamps\n3,250 pots"\n',
        'id,prompt\nA-1,"Hi\n\nA-2,A 15"\n',
        'id, prompt\nlamp, "Hi\npot, Tall\nmat, A 15"\n',
        'id;prompt\nDesk lamp;"Hi\nTea pot;Tall, thin\nMat;A 15"\n',
        'prompt,id\n"Hi,1\nLamp,2\nA 15",3\n',
        'id,prompt,size\n1,"Hi,S\n2,Lamp,M\n3,Pot,15"\n',
        'prompt\n"Hi\nLamp\nA 15"\n',
    ],
)
def test_rows_between_stray_quotes_are_reported(tmp_path, capsys, text):
    (tmp_path / "in.csv").write_text(text)
    assert len(list(InputFile(tmp_path / "in.csv").rows())) == 1
    assert "Lines 2 to 4 are read as one row" in capsys.readouterr().err


def test_a_stray_quote_is_found_among_cells_with_several_lines(tmp_path, capsys):
    good = "".join(f'{number},"{CELLS[0]}"\n' for number in range(50))
    text = f'id,prompt\n{good}50,"Hi\n51,A 15"\n'
    (tmp_path / "in.csv").write_text(text, encoding="utf-8")
    list(InputFile(tmp_path / "in.csv").rows())
    (warning,) = capsys.readouterr().err.splitlines()
    assert "Lines 152 to 153 are read as one row" in warning


def test_many_cells_that_look_like_rows_get_only_two_warnings(tmp_path, capsys):
    write(tmp_path / "in.csv", [["prompt"], *[["Lamp\nPot"]] * 200])
    assert len(list(InputFile(tmp_path / "in.csv").rows())) == 200
    first, second = capsys.readouterr().err.splitlines()
    assert "Lines 2 to 3" in first
    assert "lines 4 to 5, 6 to 7, " in second
    assert second.endswith("22 to 23, and in 189 more places.")
