"""A workbook comes back as its owner's, with our columns added."""

import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from helpers import ROOT, cli
from openpyxl.comments import Comment
from sheets import rows_of


def catalogue(names=("Lamp", "Rug"), as_table=False):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet, other = book.add_worksheet("Spring"), book.add_worksheet("Notes")
        red, euros = book.add_format({"bg_color": "red"}), book.add_format({"num_format": "0.0 €"})
        headings = ["SKU", "Name", "Net", "Gross"]
        sheet.merge_range("A1:D1", "Catalogue", red)
        sheet.write_row("A2", headings)
        for line, name in enumerate(names, 3):
            sheet.write_url(f"A{line}", "https://example.com", string=f"0{line}")
            sheet.write(f"B{line}", name, red)
            sheet.write(f"C{line}", 10, euros)
            sheet.write_formula(f"D{line}", f"=C{line}*1.2", None, 12)
        if as_table:
            sheet.add_table(f"A2:D{line}", {"columns": [{"header": name} for name in headings]})
        else:
            sheet.autofilter(f"A2:D{line}")
        sheet.set_column("C:C", None, None, {"hidden": True})
        sheet.set_column("E:XFD", None, None, {"hidden": True})
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Spring!$D$3:$D$4"})
        other.insert_chart("B2", chart)
        sheet.insert_image("A9", ROOT / "docs" / "trace.png")


@pytest.fixture
def batch(provider, tmp_path, monkeypatch):
    def run(*flags):
        provider.bodies.clear()
        job = "--template", "{Name}", "--id", "{SKU}", "--no-critic", "--max-words", 99999
        return cli(
            "batch",
            "in.xlsx",
            "-o",
            "out.xlsx",
            *job,
            "--model",
            "m",
            "--base-url",
            provider.url,
            *flags,
        )

    monkeypatch.chdir(tmp_path)
    catalogue()
    return run


def parts(name):
    with zipfile.ZipFile(name) as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def change(**cells):
    book = openpyxl.load_workbook("out.xlsx")
    for place, value in cells.items():
        book["Spring"][place] = value
    book.create_sheet("Mine")
    book.save("out.xlsx")


@pytest.mark.parametrize("as_table", [False, True])
def test_every_part_stays(batch, as_table):
    catalogue(as_table=as_table)
    before = Path("in.xlsx").read_bytes()
    assert (batch().exit_code, Path("in.xlsx").read_bytes()) == (0, before)
    theirs, ours = parts("in.xlsx"), parts("out.xlsx")
    kept = [
        name for name in theirs if any(k in name for k in ("chart", "media", "drawing", "sheet2"))
    ]
    assert (theirs.keys(), len(kept) > 4) == (ours.keys(), True)
    assert all(ours[name] == theirs[name] for name in kept)
    sheet = openpyxl.load_workbook("out.xlsx")["Spring"]
    assert (sheet["A1"].value, sheet["D3"].value, sheet["E3"].value) == (
        "Catalogue",
        "=C3*1.2",
        "An answer.",
    )
    assert (sheet["B3"].fill.fgColor.rgb, bool(sheet["A3"].hyperlink)) == ("FFFF0000", True)
    assert [sheet.column_dimensions[name].hidden for name in "CE"] == [True, False]
    assert (sheet.tables["Table1"] if as_table else sheet.auto_filter).ref == "A2:Q4"
    assert openpyxl.load_workbook("out.xlsx", data_only=True)["Spring"]["D3"].value == 12


def test_their_changes_stay_when_the_input_changes_too(batch, provider):
    batch()
    change(C3=11, S2="Mine", S4="=C4")
    catalogue(["Lamp", "Carpet", "Pot"])
    for calls in (2, 0):
        assert (batch().exit_code, len(provider.bodies)) == (0, calls)
    rows, book = rows_of("out.xlsx"), openpyxl.load_workbook("out.xlsx")
    found = [(row["Name"], row["Net"], row["Mine"]) for row in rows]
    assert found == [("Lamp", 11, ""), ("Carpet", 10, "=C4"), ("Pot", 10, "")]
    assert (book.sheetnames[-1], book["Spring"]["C5"].number_format) == ("Mine", "0.0 €")
    catalogue(["Lamp", "Carpet"])
    batch()
    assert rows_of("out.xlsx")[2]["status"] == "not in the input"


def test_a_table_grows_with_the_input_and_its_totals_are_no_row(batch, provider):
    catalogue(as_table=True)
    batch()
    change(S2="Mine")
    catalogue(["Lamp", "Rug", "Pot"], as_table=True)
    batch()
    assert openpyxl.load_workbook("out.xlsx")["Spring"].tables["Table1"].ref == "A2:Q5"
    with xlsxwriter.Workbook("in.xlsx") as book:
        columns = [{"header": name, "total_string": "Total"} for name in ("SKU", "Name")]
        table = {"columns": columns, "data": [["1", "Lamp"]], "total_row": True}
        book.add_worksheet().add_table("A1:B3", table)
    assert (batch("-o", "other.xlsx").exit_code, len(provider.bodies)) == (0, 1)


def test_a_total_and_a_lookup_follow_the_input(batch):
    def write(*prices):
        with xlsxwriter.Workbook("in.xlsx") as book:
            sheet, other = book.add_worksheet("Spring"), book.add_worksheet("Prices")
            sheet.write_row("A1", ["SKU", "Name", "Price"])
            other.write_column("A2", prices)
            for line, price in enumerate(prices, 2):
                sheet.write_row(f"A{line}", [f"S{line}", f"Lamp {line}"])
                sheet.write_formula(f"C{line}", f"=Prices!A{line}", None, price)
            sheet.write(f"B{line + 1}", "Total")
            sheet.write_formula(f"C{line + 1}", f"=SUM(C2:C{line})", None, sum(prices))

    write(10, 20)
    batch()
    saved_by_a_person()
    write(10, 99, 40)
    batch()
    cells = [row[:3] for row in openpyxl.load_workbook("out.xlsx")["Spring"].values]
    assert cells[1:] == [
        ("S2", "Lamp 2", "=Prices!A2"),
        ("S3", "Lamp 3", "=Prices!A3"),
        ("S4", "Lamp 4", "=Prices!A4"),
        (None, "Total", "=SUM(C2:C4)"),
    ]
    values = openpyxl.load_workbook("out.xlsx", data_only=True)["Spring"]["C"]
    assert [cell.value for cell in values[1:]] == [10, 99, 40, 149]


def saved_by_a_person():
    with zipfile.ZipFile("out.xlsx", "a") as saved:
        saved.comment += b"Saved by a person."


def stored(*cells, sheet="Spring"):
    values = openpyxl.load_workbook("out.xlsx", data_only=True)[sheet]
    return [values[cell].value for cell in cells]


def test_a_formula_that_was_filled_down_stays_and_loses_only_a_stale_value(batch):
    def write(first):
        with xlsxwriter.Workbook("plain.xlsx") as book:
            sheet = book.add_worksheet("Spring")
            sheet.write_row("A1", ["SKU", "Name", "Net", "Gross", "Twice"])
            for line, net in ((2, 10), (3, first)):
                sheet.write_row(f"A{line}", [f"S{line}", f"Lamp {line}", net])
                sheet.write_formula(f"D{line}", f"=C{line}*2", None, net * 2)
                sheet.write_formula(f"E{line}", f"=D{line}*2", None, net * 4)
        with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("in.xlsx", "w") as shared:
            for name in plain.namelist():
                part = plain.read(name).replace(b"<f>C2", b'<f t="shared" ref="D2:D3" si="0">C2')
                shared.writestr(name, part.replace(b"<f>C3*2</f>", b'<f t="shared" si="0"/>'))

    write(12)
    batch()
    saved_by_a_person()
    write(15)
    assert "made anew" not in batch().stderr
    assert stored("C3", "D3", "E3", "D2", "E2") == [15, None, None, 20, 40]
    assert openpyxl.load_workbook("out.xlsx")["Spring"]["E3"].value == "=D3*2"


def priced(*prices, label=("", "Total")):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet, summary = book.add_worksheet("Spring"), book.add_worksheet("Our summary")
        sheet.write_row("A1", ["SKU", "Name", "Price"])
        for line, price in enumerate(prices, 2):
            sheet.write_row(f"A{line}", [f"S{price}", f"Lamp {price}", price])
        sheet.write_row(f"A{line + 1}", label)
        sheet.write_formula(f"C{line + 1}", f"=SUM(C2:C{line})", None, sum(prices))
        summary.write_formula("A1", '=COUNTIF(Spring!E:E,"completed")', None, 7)
        summary.write_formula("A2", "='Our summary'!A1+1", None, 8)
        summary.write_formula("A3", "=Spring!C2", None, prices[0])


def test_a_formula_on_another_sheet_that_reads_our_columns_keeps_no_old_value(batch):
    priced(10, 20)
    batch()
    assert stored("A1", "A2", "A3", sheet="Our summary") == [None, None, 10]


@pytest.mark.parametrize("label", [("", "Total"), ("Total", ""), ("", "")])
def test_a_total_stays_one_row_below_the_others(batch, label):
    priced(10, 20, label=label)
    batch()
    for line in (2, 3):
        change(**{f"G{line}": "ok", "R1": "Mine", f"R{line}": f"Note {line}"})
        book = openpyxl.load_workbook("out.xlsx")
        del book["Mine"]
        book.save("out.xlsx")
        batch()
        assert [row["Price"] for row in rows_of("out.xlsx")] == [10, 20, "=SUM(C2:C3)"]
    before = Path("out.xlsx").read_bytes()
    priced(5, 10, 20, 100, label=label)
    assert "kept as out-saved-1.xlsx" in batch().stderr
    assert Path("out-saved-1.xlsx").read_bytes() == before
    assert [(row["Price"], row["Mine"], row["stop_reason"]) for row in rows_of("out.xlsx")] == [
        (5, "", "approved"),
        (10, "Note 2", "accepted"),
        (20, "Note 3", "accepted"),
        (100, "", "approved"),
        ("=SUM(C2:C5)", "", "error"),
    ]


@pytest.mark.parametrize(
    ("add", "named"),
    [
        (lambda book: book.create_sheet("Mine"), "the sheet 'Mine'"),
        (lambda book: book["Spring"].cell(2, 20, "=LEN(D2)"), "the formula in Spring!T2"),
        (lambda book: book["Spring"].cell(4, 20, "Too high?"), "the text in Spring!T4"),
        (lambda book: book["Our summary"].cell(9, 1, "Ask Anna"), "the text in Our summary!A9"),
        (
            lambda book: setattr(book["Spring"]["B2"], "comment", Comment("Sold out", "Anna")),
            "the comment in Spring!B2",
        ),
    ],
)
def test_what_a_new_output_would_leave_out_stops_the_command(batch, provider, add, named):
    priced(10, 20)
    batch()
    add(book := openpyxl.load_workbook("out.xlsx"))
    book["Spring"]["D2"] = "My own words."
    book.save("out.xlsx")
    before = Path("out.xlsx").read_bytes()
    priced(10, 20, 100)
    assert f"would leave out {named}." in batch().stderr
    assert (Path("out.xlsx").read_bytes(), provider.bodies) == (before, [])
    Path("out-saved-1.xlsx").write_bytes(before)
    batch()
    assert stored("D2", "C4", "C5") == ["My own words.", 100, 130]


def test_words_typed_in_a_row_that_has_left_are_there_when_it_returns(batch):
    batch()
    change()
    catalogue(["Lamp"])
    batch()
    change(E4="Mine.")
    batch()
    catalogue()
    batch()
    assert stored("E4", "F4") == ["Mine.", "completed"]


@pytest.mark.parametrize(("value", "form", "text"), [(2.1, "0.00", "2.10"), (0.5, "0%", "50%")])
def test_an_edited_text_is_what_the_cell_shows(batch, provider, value, form, text):
    provider.respond = lambda body: str(value)
    batch()
    book = openpyxl.load_workbook("out.xlsx")
    book["Spring"]["E3"] = value
    book["Spring"]["E3"].number_format = form
    book.save("out.xlsx")
    batch()
    assert stored("E3") == [text]


def test_a_row_that_has_no_answer_yet_may_be_worded(batch, provider):
    batch("--limit", 1)
    change(E4="Mine.")
    assert (batch().exit_code, provider.bodies) == (0, [])
    assert [row["text"] for row in rows_of("out.xlsx")] == ["An answer.", "Mine."]


def test_a_long_text_goes_on_in_another_column_and_is_no_edit(batch, provider):
    provider.script = [text := "word " * 9000 + "end"]
    batch("--concurrency", 1)
    change(H4="ok")
    assert "imported from the output: 1." in batch().stderr
    row = rows_of("out.xlsx")[0]
    whole = row["text"].partition(" [continued")[0] + row["E, continued"]
    assert whole == text
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx")["Spring"][2]].count(
        "E, continued"
    ) == 1


def test_a_sheet_that_is_too_large_streams_and_says_so(batch, monkeypatch):
    monkeypatch.setattr("reflectfsm._apps.batch.workbook.MAX_ROWS", 1)
    assert "so it is streamed" in batch("--dry-run").stderr
    batch()
    book = openpyxl.load_workbook("out.xlsx")
    book["Answers"]["H2"] = "no"
    book.save("out.xlsx")
    assert "kept as out-saved-1.xlsx" in batch().stderr
    assert [row["status"] for row in rows_of("out.xlsx")] == ["partial", "completed"]


@pytest.mark.services
@pytest.mark.parametrize("kind", ["xlsx", "csv"])
def test_saving_in_libreoffice_is_no_edit(batch, provider, tmp_path, kind):
    catalogue(["Lamp", "Rug", "Pot", "Mat"], as_table=True)
    provider.script = ["007", "=1+1", 'Two\r\nlines, "quoted" _x0041_ \x1b', "2024-03-05"]
    output = "-o", f"out.{kind}"
    batch(*output)
    before = Path(f"out.{kind}").read_bytes()
    profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
    saving = "--headless", "--convert-to", kind, "--outdir", "saved", f"out.{kind}"
    subprocess.run(["soffice", profile, *saving], check=True, capture_output=True, timeout=200)
    assert Path("saved", f"out.{kind}").replace(f"out.{kind}").read_bytes() != before
    done = batch(*output)
    assert (done.exit_code, "imported from the output" in done.stderr, provider.bodies) == (
        0,
        False,
        [],
    )
