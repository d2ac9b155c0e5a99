"""Files as people save them give the same rows as clean ones."""

import zipfile

import openpyxl
import pytest
import xlsxwriter

from reflectfsm._apps.tables.rows import InputFile

CLEAN = 'id,prompt,limit\n007,"Café, ""to go""\nplease",5\n010,Zwei €,\n'
ROWS = [("007", 'Café, "to go"\nplease', "5"), ("010", "Zwei €", "")]


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", encoding="utf-8", template=None):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return list(InputFile(path, template).rows())

    return read


def values(rows):
    return [(row.id, row.prompt, row.context["limit"]) for row in rows]


def delimited(by):
    return CLEAN.replace(",", by).replace(f"é{by}", "é,")


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        delimited(";"),
        delimited("\t"),
        "sep=;\n" + delimited(";"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("id,prompt,limit", " ID , Prompt ,LIMIT,,"),
        CLEAN.replace("007,", "007, "),
        'Prompts\n"Catalogue, spring",,\n\n' + CLEAN,
        CLEAN.replace("010", "\n,,\nid,prompt,limit\n010").rstrip(",\n"),
    ],
)
def test_csv(read, text, encoding):
    assert values(read(text, encoding=encoding)) == ROWS


def test_one_column_keeps_its_commas(read):
    rows = read('prompt\nOne, two; three\n\n"Four, five"\n')
    assert [(row.id, row.prompt) for row in rows] == [("1", "One, two; three"), ("2", "Four, five")]


def test_a_row_that_looks_like_the_header_is_a_row(read):
    rows = read(",text\n0,Lamp\n1,Text\n2,Text | Shop\n", template="{text}")
    assert [row.prompt for row in rows] == ["Lamp", "Text", "Text | Shop"]


def test_xlsx(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("Rows")
    for row in (["Catalogue"], [], ["ID ", "Prompt", "limit"], [7, ROWS[0][1], 5.0], [], ROWS[1]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    sheet.append(["x", "#REF!"])
    book.save(tmp_path / "in.xlsx")
    *rows, broken = read(None, "in.xlsx")
    assert (values(rows), broken.problem) == (ROWS, "Line 7: a cell is #REF!.")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(ValueError, match="Hide all but one"):
        read(None, "in.xlsx")


def test_json_lines(read):
    text = (
        '\ufeff{"ID": 7, "Prompt": "a\u2028b", "limit": [1]}\r\n\n[1]\n{"id": "x"}\n{"prompt": "c"}'
    )
    first, *bad, last = read(text, "in.jsonl")
    assert (values([first]), last.id) == ([("7", "a\u2028b", [1])], "4")
    assert [row.problem[:20] for row in bad] == ["Line 3: it is not on", "Line 4: it has no pr"]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b'b,"never closed', "quotes do not match"),
        (b'b,"Hi" he said', "quotes do not match"),
        (b"b,one,two", "more cells"),
        (b",text", "id is empty"),
        (b"b,caf\xe9", "encoding"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(read, line, problem):
    first, bad, *rest = read("id,prompt\na,é\n".encode() + line + '\nc,"é"\nd,x\n'.encode())
    assert [row.prompt for row in (first, *rest)] == ["é", "é", "x"]
    assert bad.problem.startswith("Line 3: ")
    assert problem in bad.problem


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("prompt,Prompt \na,b\n", {}, "line 1: two columns are named prompt"),
        ("title\na\n", {}, "no header with prompt.*--template"),
        ("", {}, "no header"),
        ("prompt\nLamp\nPrompt, kind delivery\n", {}, "line 1 or line 3 could be the header"),
        ("Prompt,,\nid,prompt\n1,a\n", {}, "line 1 or line 2 could be the header"),
        ("title\na\n", {"template": "{name}"}, "no header with name"),
        ("title\na\n", {"template": "Go."}, "names no column"),
        ("prompt\na\n", {"name": "in.xlsx"}, "cannot be opened as a workbook"),
        (b"PK\x03\x04", {}, "is a workbook"),
        ("prompt\na\n", {"name": "in.pdf"}, "Use .csv"),
    ],
)
def test_what_cannot_be_read_says_why(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize("is_inline", [False, True])
def test_escapes_in_a_workbook_are_decoded_once(read, tmp_path, is_inline):
    texts = ["oak\x0bdesk", "red\rlamp", "a\r\nb", "file_x0041_name", "x005F_", "_x000D_"]
    with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"constant_memory": is_inline}) as book:
        book.add_worksheet().write_column("A1", ["prompt", *texts])
    prompts = [row.prompt for row in read(None, "in.xlsx")]
    assert prompts == ["oak\x0bdesk", "red\nlamp", "a\nb", *texts[3:]]


@pytest.mark.parametrize(
    ("value", "is_calculated", "prompt"),
    [(0, False, ""), ("", False, ""), (48, False, "48"), (0, True, "0")],
)
def test_a_placeholder_is_not_a_formulas_value(read, tmp_path, value, is_calculated, prompt):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        book.calc_on_load = not is_calculated
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["prompt", 0])
        sheet.write_formula("A3", "=A2*1.2", None, value)
    zero, formula = read(None, "in.xlsx")
    assert (zero.prompt, formula.prompt) == ("0", prompt)
    assert ("never calculated" in formula.problem) == (not prompt)


@pytest.mark.parametrize("name", ["in.xlsx", "in.ods"])
@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ({"content.xml": ""}, "OpenDocument"),
        ({"xl/workbook.bin": ""}, "binary Excel"),
        ({"_rels/.rels": "http://purl.oclc.org/ooxml/officeDocument"}, "Strict Open XML"),
        (b"\xd0\xcf\x11\xe0", "97-2003"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
    ],
)
def test_a_kind_of_workbook_that_cannot_be_read_is_named(read, tmp_path, name, content, kind):
    if isinstance(content, dict):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for part, text in content.items():
                archive.writestr(part, text)
        content = None
    with pytest.raises(ValueError, match=f"{kind}.*save it as"):
        read(content, name)
