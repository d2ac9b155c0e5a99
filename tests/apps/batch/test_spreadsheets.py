"""A spreadsheet goes in, and comes back."""

import csv
import json
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from helpers import cli

from reflectfsm._apps.tables.formats import shown
from reflectfsm._apps.tables.rows import InputFile


@pytest.fixture
def batch(provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    provider.respond = lambda body: body["messages"][-1]["content"].split("\n")[0]

    def batch(source, output, *flags):
        model = "--model", "m", "--base-url", provider.url, "--no-critic", "--max-words", 50
        return cli("batch", source, "-o", output, *model, *flags)

    return batch


def workbook(*rows, formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, form in (formats or {}).items():
        book.active[place].number_format = form
    book.save("in.xlsx")
    return book


def lines(name="out.jsonl"):
    return list(map(json.loads, Path(name).read_text(encoding="utf-8").splitlines()))


def test_xlsx_to_xlsx(batch, provider):
    day = datetime(2024, 3, 5)
    head = ["SKU", "Name", "Off", "Since", "Status", "Note", "Note"]
    workbook(
        ["Spring"],
        head,
        ["007", "Lamp", 0.15, day, True, "#N/A", "b"],
        ["008"],
        formats={"C3": "0%"},
    )
    provider.script = ["=HYPERLINK(1)\x1b"]
    rules = "--require", "{name}", "--max-iterations", 1
    done = batch("in.xlsx", "out.xlsx", "--template", "{Name}, {Off} off", *rules)
    assert provider.bodies[0]["messages"][0]["content"].startswith("Lamp, 15% off\n")
    sheet = openpyxl.load_workbook("out.xlsx").active
    _, header, first, second = sheet.values
    assert header[:10] == (*head, "text", "result_status", "feedback")
    assert first[:7] == ("007", "Lamp", 0.15, day, True, "#N/A", "b")
    assert first[7:10] == ("=HYPERLINK(1)_x001B_", "partial", 'Use the word "Lamp".')
    assert (sheet["H3"].data_type, sheet["C3"].number_format) == ("s", "0%")
    assert (second[0], second[8], done.exit_code) == ("008", "failed", 1)


def test_text_output_gains_feedback_then_fields_then_the_inputs_columns(batch, provider):
    workbook(["id", "Prompt", "Off"], [7, "Go.", 0.125], formats={"C2": "0.0%"})
    provider.respond = lambda body: '{"max watts": 40, "kind": "lamp", "size": null}'
    fields = "--field", "max watts:int", "--field", "kind:lamp|pot", "--field", "size:float?"
    assert batch("in.xlsx", "out.csv", *fields, "--keep-columns").exit_code == 0
    header, row = csv.reader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert header[10:] == [
        "run_id",
        "feedback",
        "max watts",
        "kind",
        "size",
        "input_id",
        "Prompt",
        "Off",
        "review",
    ]
    assert row[11:] == ["", "40", "lamp", "", "7", "Go.", "12.5%", ""]


def test_columns_fill_rules_and_drafts(batch, provider, module):
    module("def plain(text, context): return context.off == '0.15'")
    workbook(
        ["Text", "Brand", "Rival", "Off"], ["Buy {Off}.", "Acme", None, 0.15], formats={"D2": "0%"}
    )
    provider.script = ["Buy Acme."]
    rules = (
        "--require",
        "{Brand}",
        "--forbid",
        "{Rival}",
        "--criteria",
        'Say {off}, {{off}}, {"a": {b}}',
    )
    done = batch("in.xlsx", "out.jsonl", "--draft", "{text}", *rules, "--check", "mine:plain")
    [body] = provider.bodies
    assert all(s in str(body) for s in ('Say 15%, {off}, {"a": {b}}', 'word "Acme"', "Buy {Off}."))
    assert all(s in done.stderr for s in ("{b} names no column", "Line 2: its rival is empty"))
    assert done.exit_code == 0


def test_a_rows_own_draft_is_not_ignored_without_a_word(batch):
    Path("in.jsonl").write_text('{"prompt": "Edit.", "draft": "Mine."}')
    assert '--draft "{draft}"' in batch("in.jsonl", "out.jsonl").stderr


def test_a_dry_run_a_few_rows_and_then_the_rest(batch, provider):
    Path("in.csv").write_text("name\n" + "".join(f"item {n}\n" for n in range(5)))
    Path("job.toml").write_text('template = "Describe {name}."')
    job = "in.csv", "out.jsonl", "--config", "job.toml"
    said = batch(*job, "--dry-run").stdout
    assert all(part in said for part in ("Describe item 2.", "5 rows to do, in 15 calls at most"))
    assert (provider.bodies, list(Path().glob("out*"))) == ([], [])
    assert [batch(*job, "--limit", 2).exit_code, len(lines())] == [0, 2]
    assert "3 rows to do" in batch(*job, "--dry-run").stdout
    assert [batch(*job).exit_code, len(lines()), len(provider.bodies)] == [0, 5, 5]


@pytest.mark.parametrize("with_ids", [False, True])
def test_only_what_changed_is_paid_for(batch, provider, with_ids):
    def paid_for(*rows, note=""):
        provider.bodies.clear()
        listed = "".join(f"{row}{n},{row},{note}\n" for n, row in enumerate(rows))
        Path("in.csv").write_text(f"{'id' if with_ids else 'key'},prompt,note\n{listed}")
        assert batch("in.csv", "out.jsonl").exit_code == 0
        ids = [f"{row}{n}" if with_ids else str(n + 1) for n, row in enumerate(rows)]
        assert [(line["id"], line["text"]) for line in lines()] == list(zip(ids, rows, strict=True))
        assert json.loads(cli("report", "out.jsonl.traces", "--json").stdout)["runs"] == len(rows)
        return sorted(body["messages"][0]["content"][0] for body in provider.bodies)

    assert paid_for(*"abbc") == list("abbc")
    assert paid_for(*"cbab", note="unread") == []
    assert paid_for(*"dbX") == list("Xd")
    assert paid_for(*"abbbc") == ["b"]


def test_a_cell_that_a_check_may_read_counts_as_a_change(batch, provider, module):
    module("def fits(text, context): return len(text) <= int(context.limit)")
    for limit, status in ((9, "completed"), (1, "partial")):
        Path("in.csv").write_text(f"prompt,limit\nGo.,{limit}\n")
        batch("in.csv", "out.jsonl", "--check", "mine:fits")
        assert lines()[0]["status"] == status


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (0.125, "0.0%", "12.5%"),
        (1234.5, '#,##0.00\\ "€"', "1,234.50 €"),
        (1234.5, "#,##0.00 [$€-407]", "1,234.50 €"),
        (-19.9, '"$"#,##0.00', "-$19.90"),
        (-5, "#,##0_);[Red](#,##0)", "(5)"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-"),
        (2.675, "0.00", "2.68"),
        (0.5, "#.##", ".5"),
        (12345678, "00000-0000", "01234-5678"),
        (1234567, '0.0,,"M"', "1.2M"),
        (12345, "0.00E+00", "1.23E+04"),
        (250, '0" g"', "250 g"),
        (0.1 + 0.2, "General", "0.3"),
        (1e-5, "General", "0.00001"),
        (3, 'General" kg"', "3 kg"),
        (1.5, "# ?/?", "1.5"),
        (datetime(2024, 3, 5), "dd\\.mm\\.yyyy", "05.03.2024"),
        (datetime(2024, 3, 5), "mm-dd-yy", "2024-03-05"),
        (datetime(2024, 3, 5, 14, 7), "[$-409]d mmm yy h:mm AM/PM;@", "5 Mar 24 2:07 PM"),
        (time(0, 4, 9), "mm:ss", "04:09"),
        (timedelta(hours=26), "[h]:mm", "26:00"),
        (timedelta(minutes=90), "[mm]:ss", "90:00"),
        (timedelta(hours=26, minutes=5), '[h]"h "mm"m"', "26h 05m"),
        (9.999, "0.00E+00", "1.00E+01"),
        (12345, "##0.0E+0", "12345"),
        (datetime(2026, 3, 4), '[$-411]ggge"年"m"月"d"日"', "2026-03-04"),
        (datetime(2026, 3, 4), 'yyyy"年"m"月"d"日"', "2026年3月4日"),
        (datetime(2026, 3, 4), "[$-107041E]d mmmm yyyy", "2026-03-04"),
    ],
)
def test_a_cell_as_it_is_shown(value, form, text):
    assert shown(value, form) == text


def test_formats_that_a_workbook_has_by_id_alone(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "prompt")
        for row, (value, form) in enumerate(
            [(-1234.5, 44), (46085, 31), (46085, 57), (0.5, 33)], 1
        ):
            sheet.write(row, 0, value, book.add_format({"num_format": form}))
    found = [row.prompt for row in InputFile(tmp_path / "in.xlsx").rows()]
    assert found == ["($1,234.50)", "2026-03-04", "2026-03-04", "12:00:00"]


def test_a_misspelt_column_names_the_nearest(batch):
    Path("in.csv").write_text("Spring\nName;Brand;Colour\nLamp;Acme;red\n")
    said = batch("in.csv", "out.csv", "--template", "{Name} {Brnd}").stderr
    assert 'no header with brnd in its first 50 lines. The nearest to brnd is "Brand".' in said


def test_what_a_sheet_hides_from_its_reader(batch):
    book = workbook(
        ["group", "prompt"], ["Lamps", "a"], [None, "b"], ["Pots", "=A1"], ["Pots", "c", "aside"]
    )
    book.active.merge_cells("A2:A3")
    book.active.row_dimensions[5].hidden = True
    book.copy_worksheet(book.active).title = "Old"
    book.save("in.xlsx")
    done = batch("in.xlsx", "out.jsonl", "--template", "{group} {prompt}", "--sheet", "sheet")
    assert [line["text"] for line in lines()] == ["Lamps a", "Lamps b", "", "Pots c"]
    assert all(
        said in done.stderr for said in ("Line 4: a formula was never", "Line 5: it is hidden")
    )


@pytest.mark.parametrize(
    ("damage", "times", "message"), [(b"R&D", 1, "cannot be opened"), (b"x", 70 << 20, "too large")]
)
def test_a_damaged_or_huge_workbook_names_the_cause(batch, damage, times, message):
    workbook(["prompt"], [12345])
    with zipfile.ZipFile("in.xlsx") as good, zipfile.ZipFile("bad.xlsx", "w", 8, True, 1) as bad:
        for name in good.namelist():
            bad.writestr(name, good.read(name).replace(b"12345", damage * times))
    done = batch("bad.xlsx", "out.jsonl")
    assert (done.exit_code, message in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "in.csv",
            'id,prompt\n1,"Hi\n2,Lamp\n3,A 15"\n',
            "Lines 2 to 4 are read as one row",
        ),
        ("in.csv", "prompt\n{long}\nGo.\n", "Line 2: it has over 32,000,000 characters"),
        ("in.jsonl", '{"prompt": "a", "b": {deep}}\n', "Line 1: it is nested over"),
    ],
)
def test_no_row_is_lost_without_its_cause(batch, name, text, message):
    text = text.replace("{long}", "x" * 33_000_000).replace("{deep}", "[" * 600 + "]" * 600)
    Path(name).write_text(text)
    assert message in batch(name, "out.jsonl").stderr


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Größe für die Tür, 5 €"),
        ("cp1252", "Une crème brûlée à la carte, déjà prête"),
        ("cp1253", "Επιτραπέζιο φωτιστικό γραφείου"),
        ("cp1254", "Işıklı masa lambası şöyle"),  # noqa: RUF001
        ("cp949", "탁상용 램프 주전자"),
        ("mac-roman", "Größe für die schöne Tür"),
    ],
)
def test_other_encodings_are_read_and_named(tmp_path, capsys, encoding, text):
    (path := tmp_path / "in.csv").write_bytes(
        ("prompt\n" + "Lamp\n" * 3000 + text).encode(encoding)
    )
    assert list(InputFile(path).rows())[-1].prompt == text
    assert "is read as" in capsys.readouterr().err
    assert list(InputFile(path, encoding=encoding).rows())[-1].prompt == text
    assert not capsys.readouterr().err


@pytest.mark.parametrize("text", ["Price £5", "Niño", "¿Qué?", "½ inch", "naïve", "Così è più"])
def test_a_few_western_letters_stay_western(tmp_path, text):
    (path := tmp_path / "in.csv").write_bytes(f"id,prompt\n21,{text}\r\n".encode("cp1252"))
    assert [row.prompt for row in InputFile(path).rows()] == [text]


def test_a_new_twin_takes_no_answer_from_a_row_that_stays(batch, provider):
    provider.script = ["one", "two", "three"]
    for rows in ("A,same\nB,same", "N,same\nA,same\nB,same"):
        Path("in.csv").write_text(f"id,prompt\n{rows}")
        batch("in.csv", "out.jsonl", "--concurrency", 1)
    assert [line["text"] for line in lines()] == ["three", "one", "two"]


def test_cells_with_only_a_format_are_no_columns(batch):
    workbook(["prompt"], ["Go."], formats={"XFD1": "0%", "Z2": "0%"})
    batch("in.xlsx", "out.xlsx")
    assert next(openpyxl.load_workbook("out.xlsx").active.values)[:2] == ("prompt", "text")
