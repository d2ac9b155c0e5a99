"""What people do to a batch's output, and what the next go makes of it."""

import re
import shutil
from pathlib import Path

import openpyxl
import pytest
from helpers import DATA, cli
from loopback import failure, is_critic
from sheets import edited, rows_of

from reflectfsm._apps.tables.sameness import is_same_value
from reflectfsm.testing import approval

INPUT = "SKU,Name\n007,Lamp\n008,Rug\n009,Pot\n010,Mat\n011,Bin\n"


@pytest.fixture(params=["csv", "jsonl", "xlsx"])
def output(request):
    return Path(f"out.{request.param}")


@pytest.fixture
def batch(provider, tmp_path, monkeypatch):
    def respond(body):
        name = body["messages"][0]["content"].split()[0]
        return (
            approval()
            if is_critic(body)
            else f"A {name} for every home, no. {len(provider.bodies)}."
        )

    def run(output, *flags, critic=False):
        provider.bodies.clear()
        job = "--template", "{Name}", "--id", "{SKU}", "--max-words", 9, "--concurrency", 1
        model = "--model", "m", "--base-url", provider.url, *["--no-critic"] * (not critic)
        return cli("batch", "in.csv", "-o", output, *job, *model, *flags)

    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(INPUT)
    provider.respond = respond
    return run


def by_id(output, *names, delimiter=","):
    rows = rows_of(output, delimiter)
    return {row["id"]: tuple(row[name] for name in names) for row in rows}


def test_each_decision_is_acted_on_once_whatever_else_was_done(batch, output, provider):
    batch(output)
    with edited(output) as rows:
        rows[0]["text"] = mine = "=My own wording, which has far too many words to pass the check."
        for row, words in zip(rows[1:], ["Ok ", "NO", "Say wool.", "redo"], strict=True):
            row["review"] = words
        rows[:] = [{"Mine": row["id"] + "!", **row} for row in reversed(rows)]
    if output.suffix == ".xlsx":  # where openpyxl would write a formula
        with edited(output) as rows:
            rows[-1]["text"] = mine = mine[1:]
    done = batch(output)
    assert (done.exit_code, ["Say wool." in str(b) for b in provider.bodies]) == (3, [True, False])
    found = by_id(output, "stop_reason", "review", "Mine")
    reasons = "accepted", "accepted", "rejected", "approved", "approved"
    assert found == {f"{n:03}": (reason, "", f"{n:03}!") for n, reason in enumerate(reasons, 7)}
    text, feedback = by_id(output, "text", "feedback")["007"]
    assert (text.lstrip("'"), "words" in feedback) == (mine, True)
    before = rows_of(output)
    assert (batch(output).exit_code, provider.bodies, rows_of(output)) == (3, [], before)


def test_a_deleted_row_comes_back_and_costs_nothing(batch, output, provider):
    batch(output)
    before = by_id(output, "text")
    with edited(output) as rows:
        del rows[0]
        rows[0]["review"] = "no"
    batch(output)
    assert (by_id(output, "text"), provider.bodies) == (before, [])
    assert by_id(output, "status")["008"] == ("partial",)


def test_a_csv_saved_again_in_another_country_has_no_edits(batch, provider):
    provider.respond = lambda body: '{"price": 1.5, "sold": true, "code": "007"}'
    fields = "--field", "price:float", "--field", "sold:bool", "--field", "code", "--keep-columns"
    batch("out.csv", *fields)
    with edited("out.csv", ";") as rows:
        for row in rows:
            row.update(price="1,5", sold="WAHR", code="7", id=int(row["id"]), SKU=int(row["id"]))
        rows[1]["price"] = "2,25"
    assert "imported from the output: 1." in batch("out.csv", *fields).stderr
    found = by_id("out.csv", "text", "SKU", delimiter=";")
    assert found["008"] == ('{"price": 2.25, "sold": true, "code": "007"}', "008")


@pytest.mark.parametrize(
    ("written", "found", "is_same"),
    [
        *[("2024-03-05", day, True) for day in ("05.03.2024", "3/5/24", "5-Mar-2024")],
        ("09:30", "9:30:00 AM", True),
        ("12345678901234567", "1.23457E+16", True),
        ("50%", "50.00%", True),
        ("5 kg", "5\xa0kg", True),
        ("1,200", "1200", True),
        ("2024-03-05", "2024-05-03", False),
        ("03/05/2024", "05/03/2024", False),
        ("$5", "\u20ac5", False),
        (1.234, "1234", False),
        (10, "1", False),
        ("Lamp", "lamp", False),
    ],
)
def test_what_is_merely_reformatted(written, found, is_same):
    assert is_same_value(found, written, decimal_comma=True) == is_same


def swap(rows, name):
    rows[0][name], rows[1][name] = rows[1][name], rows[0][name]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda rows: rows[0].update(text="Mine.", review="no"), "Keep one"),
        (lambda rows: rows[0].update(text=""), "has been deleted"),
        (lambda rows: rows[0].update(review="yes"), "is no decision"),
        (lambda rows: rows[0].update(Name="Light", review="redo"), "change in the input"),
        (lambda rows: rows[0].update(feedback="Shorter."), "write in review"),
        (lambda rows: rows[0].update(error="Wrong size."), "write in review"),
        (lambda rows: rows.append(rows[0] | {"review": "no"}), "again"),
        (lambda rows: rows.append({"id": "99", "text": "New."}), "no row has the id"),
        *[(lambda rows, n=name: swap(rows, n), "Undo the sort") for name in ("id", "text", "Name")],
    ],
)
def test_what_is_ambiguous_stops_it_and_loses_nothing(batch, output, provider, change, said):
    batch(output, "--limit", 4, "--keep-columns")
    with edited(output) as rows:
        rows[2]["review"] = "Say clay."
        change(rows)
    before = output.read_bytes()
    done = batch(output, "--keep-columns")
    assert (done.exit_code, provider.bodies, output.read_bytes()) == (1, [], before)
    assert said in done.stderr


def test_a_paste_that_is_one_row_off_needs_an_ok(batch, provider):
    provider.respond = lambda body: body["messages"][0]["content"].split()[0]
    batch("out.csv")
    with edited("out.csv") as rows:
        rows[1]["text"], rows[2]["text"], rows[3]["text"] = "Lamp", "Rug", "Pot"
    assert re.findall(r"Line (\d)", batch("out.csv").stderr) == ["4", "5"]
    with edited("out.csv") as rows:
        rows[2]["review"] = rows[3]["review"] = "ok"
    assert "imported from the output: 3." in batch("out.csv").stderr


def test_letters_that_a_code_page_lacks_are_no_edit(batch, provider):
    provider.script = ["Größe in Łódź", "真鍮 Lamp", "Tea \U0001f375"]
    batch("out.csv")
    before = rows_of("out.csv")
    saved = Path("out.csv").read_text("utf-8-sig").replace("Ł", "L").replace("\U0001f375", "??")
    Path("out.csv").write_bytes(lossy := saved.encode("cp1252", "replace"))
    # So few letters may be taken for Chinese.
    assert "CSV UTF-8" in batch("out.csv").stderr or rows_of("out.csv") == before
    Path("out.csv").write_text(lossy.decode("cp1252"), "utf-8-sig")
    assert (batch("out.csv").exit_code, rows_of("out.csv")) == (0, before)


def test_a_note_holds_for_a_rewrite_under_new_rules(batch, provider):
    batch("out.csv")
    with edited("out.csv") as rows:
        rows[0]["review"] = "Say handmade."
    for rules in ([], ["--forbid", "Lamp"], ["--forbid", "Lamp"]):
        batch("out.csv", *rules)
    assert provider.bodies and all("Say handmade." in str(body) for body in provider.bodies)


def test_an_old_copy_does_not_undo_later_work(batch, output):
    batch(output)
    with edited(output) as rows:
        rows[0]["review"] = "Say brass."
    shutil.copy(output, "old")
    batch(output)
    shutil.copy("old", output)
    assert "older answer" in batch(output).stderr


@pytest.mark.parametrize("lock", ["~$out.xlsx", ".~lock.out.xlsx#"])
def test_a_file_that_is_open_keeps_the_answers_and_no_note_is_paid_twice(batch, provider, lock):
    batch("out.xlsx")
    with edited("out.xlsx") as rows:
        rows[0]["review"] = "Say brass."
    provider.respond = lambda body: Path(lock).touch() or "Brass."
    for calls in (1, 0):
        assert ("is open in Excel" in batch("out.xlsx").stderr, len(provider.bodies)) == (
            True,
            calls,
        )
    Path(lock).unlink()
    assert (batch("out.xlsx").exit_code, provider.bodies) == (0, [])
    assert by_id("out.xlsx", "text", "review")["007"] == ("Brass.", "")


def test_a_note_that_fails_stays_until_it_is_done(batch, output, provider):
    batch(output)
    with edited(output) as rows:
        rows[0]["review"] = "Say brass."
    provider.script = [failure(400), "Brass."]
    assert batch(output).exit_code == 1
    assert by_id(output, "status", "review")["007"] == ("partial", "Say brass.")
    with edited(output) as rows:
        rows[1]["review"] = "ok"
    assert (batch(output).exit_code, len(provider.bodies)) == (0, 1)
    assert by_id(output, "text", "review")["007"] == ("Brass.", "")


@pytest.mark.parametrize("critic", [False, True])
def test_new_rules_judge_again_for_free_and_offer_what_fails(batch, output, provider, critic):
    batch(output, critic=critic)
    with edited(output) as rows:
        rows[0]["text"] = "My Lamp."
    shutil.rmtree(f"{output}.traces")
    rules = "--forbid", "Lamp", "--forbid", "Rug", "--forbid", "{SKU}"
    done = batch(output, *rules, critic=critic)
    assert (done.exit_code, provider.bodies, "the new rules: 1." in done.stderr) == (3, [], True)
    provider.script = ["A carpet."]
    assert (batch(output, *rules, critic=critic).exit_code, len(provider.bodies)) == (0, 1 + critic)
    found = by_id(output, "text", "feedback")
    assert (found["007"], found["008"]) == (("My Lamp.", 'Do not use "Lamp".'), ("A carpet.", ""))


def test_new_criteria_approve_nothing_that_the_critic_has_not_seen(batch, provider):
    batch("out.csv", critic=True)
    flags = "--criteria", "Warm."
    summary = batch("out.csv", *flags, critic=True).stderr
    assert "5 partial" in summary
    assert "the new rules: 5. Each has either failed a rule or not been judged yet" in summary
    assert all("has not been judged" in row["feedback"] for row in rows_of("out.csv"))
    assert batch("out.csv", *flags, critic=True).exit_code == 0
    assert list(map(is_critic, provider.bodies)) == [True] * 5


def test_a_changed_row_is_answered_anew_but_not_over_a_persons_wording(batch, output, provider):
    batch(output)
    with edited(output) as rows:
        rows[0]["text"] = "Mine."
    batch(output)
    Path("in.csv").write_text(INPUT.replace("Lamp", "Light").replace("Rug", "Carpet"))
    batch(output)
    found = by_id(output, "text")
    assert (found["007"], found["008"][0][:8], len(found)) == (("Mine.",), "A Carpet", 5)
    assert len(provider.bodies) == 1


def test_a_decision_in_the_terminal_reaches_the_sheet(batch, output):
    batch(output, "--forbid", "Lamp", "--max-iterations", 1)
    assert "Reviewed: 1." in cli("review", f"{output}.traces", input="ok\n").stdout
    assert batch(output, "--forbid", "Lamp", "--max-iterations", 1).exit_code == 0


def test_an_input_with_a_column_review_is_no_decision(batch, output, provider):
    Path("in.csv").write_text("SKU,Name,Review\n1,Lamp,no\n")
    batch(output, "--keep-columns")
    with edited(output) as rows:
        assert rows[0]["result_review"] == ""
    assert (batch(output, "--keep-columns").exit_code, provider.bodies) == (0, [])


def test_stored_progress_of_version_3_goes_on(batch, provider):
    """These files must never change: one row is worded, and a note on another has failed."""
    shutil.copytree(DATA / "v3" / "batch", ".", dirs_exist_ok=True)
    provider.script = ["Wool."]
    assert (batch("out.csv").exit_code, len(provider.bodies)) == (0, 1)
    assert [row["text"] for row in rows_of("out.csv")] == ["Mine.", "Wool.", "An answer."]
    assert {row["Own"] for row in rows_of("out.csv")} == {"kept"}


def decide(batch, *flags, **cells):
    with edited("out.csv") as rows:
        rows[0].update(cells)
    return batch("out.csv", *flags)


def rename(batch, name, *flags):
    Path("in.csv").write_text(INPUT.replace("Lamp", name))
    batch("out.csv", *flags)
    return by_id("out.csv", "text", "stop_reason")["007"]


def trace_of_the_first_row():
    return f"out.csv.traces/{rows_of('out.csv')[0]['run_id']}.jsonl"


def test_a_rejected_wording_is_not_accepted_when_its_row_changes(batch):
    batch("out.csv")
    decide(batch, text="Cures all.")
    decide(batch, review="no")
    assert rename(batch, "Light") == ("A Light for every home, no. 1.", "approved")


def test_the_latest_wording_stays_when_a_row_changes_back(batch, provider):
    batch("out.csv")
    rename(batch, "Light")
    decide(batch, text="Mine.")
    assert (rename(batch, "Lamp"), provider.bodies) == (("Mine.", "accepted"), [])


def test_a_note_that_was_carried_out_holds_for_the_changed_row(batch, provider):
    batch("out.csv")
    decide(batch, review="Say brass.")
    for name in ("Light", "Torch"):
        assert name in rename(batch, name)[0]
        assert ["Say brass." in str(body) for body in provider.bodies] == [True]


def test_a_wording_from_the_terminal_outlives_a_rejection_and_a_change(batch, provider):
    batch("out.csv")
    first = trace_of_the_first_row()
    decide(batch, review="no")
    cli("review", first, "--text", "Mine.")
    assert (rename(batch, "Light"), provider.bodies) == (("Mine.", "accepted"), [])
    decide(batch, text="Later.")
    assert rename(batch, "Light") == ("Later.", "accepted")


def test_a_cell_of_a_criterion_counts_when_a_check_changes_too(batch, provider):
    Path("in.csv").write_text("SKU,Name,Tongue\n1,Lamp,English\n2,Rug,English\n")
    flags = "--criteria", "Write in {Tongue}."
    batch("out.csv", *flags, critic=True)
    Path("in.csv").write_text("SKU,Name,Tongue\n1,Lamp,French\n2,Rug,English\n")
    batch("out.csv", *flags, "--forbid", "cheap", critic=True)
    assert ["French" in str(body) for body in provider.bodies] == [True, True]


def test_a_row_that_was_away_does_not_miss_new_criteria(batch):
    batch("out.csv", critic=True)
    Path("in.csv").write_text(INPUT.replace("007,Lamp\n", ""))
    flags = "--criteria", "Warm.", "--forbid", "cheap"
    batch("out.csv", *flags[:2], critic=True)
    batch("out.csv", *flags, critic=True)
    Path("in.csv").write_text(INPUT)
    batch("out.csv", *flags, critic=True)
    assert by_id("out.csv", "status")["007"] == ("partial",)


def test_a_new_fix_takes_the_approval_only_from_what_it_changes(batch):
    batch("out.csv", critic=True)
    assert "1 partial" in batch("out.csv", "--replace", "Rug=Carpet", critic=True).stderr


def test_a_note_that_changes_nothing_leaves_the_fields(batch, provider):
    provider.respond = lambda body: '{"watts": 40}'
    batch("out.csv", "--field", "watts:int")
    decide(batch, "--field", "watts:int", review="Check the watts.")
    assert by_id("out.csv", "watts", "status")["007"] == ("40", "partial")


@pytest.mark.parametrize(
    ("given", "typed"),
    [
        ("123", "0123"),
        ("2.1", "2.10"),
        ("5", "5.0"),
        ("5", "+5"),
        ("1200", "1,200"),
        ("True", "true"),
        ("Timi\u0219oara", "Timisoara"),
    ],
)
def test_what_no_spreadsheet_would_do_to_a_cell_is_an_edit(batch, provider, given, typed):
    provider.respond = lambda body: given
    batch("out.csv")
    decide(batch, text=typed)
    assert by_id("out.csv", "text")["007"][0].lstrip("'") == typed


def test_what_a_spreadsheet_may_have_done_is_restored_and_named(batch, provider):
    provider.respond = lambda body: "2.10"
    batch("out.csv")
    said = decide(batch, text="2.1").stderr
    assert "Line 2: '2.1' is taken for a spreadsheet's spelling of '2.10'" in said
    assert by_id("out.csv", "text")["007"] == ("2.10",)


@pytest.mark.parametrize("words", ["Fits the brief", "redo"])
def test_a_note_is_shown_and_the_text_that_it_replaces_is_kept(batch, output, provider, words):
    batch(output)
    (before,) = by_id(output, "text")["007"]
    with edited(output) as rows:
        rows[0]["review"] = words
    shown = f": {words!r} is taken as a note" in batch(output, "--dry-run").stderr
    assert (shown, provider.bodies) == (words != "redo", [])
    provider.script = ["Another."]
    batch(output)
    with edited(output) as rows:
        rows[0]["review"] = "ok"
    batch(output)
    found = by_id(output, "text", "previous_text")
    assert (found["007"], found["008"][1]) == (("Another.", before), "")


def write_in_first_row(batch, output, **cells):
    with edited(output) as rows:
        rows[0].update(cells)
    return batch(output)


@pytest.mark.parametrize("review", ["Warmer.", "redo"])
def test_a_persons_text_outlives_later_rewrites_and_a_changed_input(
    batch, output, provider, review
):
    batch(output)
    write_in_first_row(batch, output, text="My own words.")
    write_in_first_row(batch, output, review=review)
    (rewritten,) = by_id(output, "text")["007"]
    provider.script = ["A third text."]
    write_in_first_row(batch, output, review=review)
    assert by_id(output, "previous_text")["007"] == (f"{rewritten}\n\n---\n\nMy own words.",)
    Path("in.csv").write_text(INPUT.replace("Lamp", "Torch"))
    batch(output)
    text, previous = by_id(output, "text", "previous_text")["007"]
    assert "Torch" in text
    assert previous.endswith("My own words.")


def test_a_persons_rejected_text_is_kept_when_its_row_changes(batch, output):
    batch(output)
    write_in_first_row(batch, output, text="My own words.")
    write_in_first_row(batch, output, review="no")
    Path("in.csv").write_text(INPUT.replace("Lamp", "Torch"))
    batch(output)
    assert by_id(output, "previous_text")["007"] == ("My own words.",)


def test_a_waiting_note_is_shown_in_full_by_the_run_that_pays_for_it(batch, provider):
    note = "Mention the wool, " * 6 + "and the size."
    batch("out.csv")
    with edited("out.csv") as rows:
        rows[1]["review"] = note
    batch("out.csv", "--limit", 1)
    assert provider.bodies == []
    assert f"Row 008: {note!r} is taken as a note" in batch("out.csv").stderr
    assert note in str(provider.bodies)


def test_a_cell_that_was_changed_in_both_files_stops_the_command(batch, output):
    batch(output, "--keep-columns")
    with edited(output) as rows:
        rows[0]["Name"] = "Light"
    Path("in.csv").write_text(INPUT.replace("Lamp", "Torch"))
    said = batch(output, "--keep-columns").stderr
    assert "Name was changed to 'Light' in the output, and to 'Torch' in the input" in said
    Path("in.csv").write_text(INPUT.replace("Lamp", "Light"))
    assert batch(output, "--keep-columns").exit_code == 0


def test_a_new_product_with_the_same_name_takes_no_note(batch):
    batch("out.csv")
    decide(batch, text="Mine.", Own="Recalled.")
    Path("in.csv").write_text(INPUT.replace("007,Lamp\n", ""))
    assert "kept as out-saved-1.csv" in batch("out.csv").stderr
    Path("in.csv").write_text(INPUT.replace("007", "099"))
    batch("out.csv")
    assert by_id("out.csv", "stop_reason", "Own")["099"] == ("approved", "")
    assert rows_of("out-saved-1.csv")[0]["Own"] == "Recalled."


@pytest.mark.parametrize(
    "words", ["ok \u2713", "OK, thanks", "looks good", "n/a", "good enough", "skip"]
)
def test_a_verdict_in_other_words_is_not_paid_for_as_a_note(batch, provider, words):
    batch("out.csv")
    assert ("no decision" in decide(batch, review=words).stderr, provider.bodies) == (True, [])


def test_a_column_of_the_input_that_was_renamed_comes_back_whole(batch):
    batch("out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    next(cell for cell in book.active[1] if cell.value == "Name").value = "Title"
    book.save("out.xlsx")
    batch("out.xlsx")
    assert by_id("out.xlsx", "Title", "Name")["008"] == ("Rug", "Rug")


def revised(provider, text="In brass."):
    """The trace of a revision of the first row, in the terminal."""
    provider.script = [text] * 3
    model = "--model", "m", "--base-url", provider.url, "--no-critic", "--max-words", 9
    done = cli("revise", trace_of_the_first_row(), "Say brass.", *model)
    provider.script = []
    return re.search(r"Trace: (.*)", done.output)[1]


def test_a_revision_in_the_terminal_reaches_the_sheet(batch, provider):
    batch("out.csv")
    revised(provider)
    assert (rename(batch, "Lamp"), provider.bodies) == (("In brass.", "approved"), [])
    assert "Left: 0" in cli("review", "out.csv").stdout


@pytest.mark.parametrize(("flag", "reason"), [("--accept", "accepted"), ("--reject", "rejected")])
def test_so_does_a_decision_on_it_which_is_no_wording(batch, provider, flag, reason):
    batch("out.csv")
    cli("review", revised(provider), flag)
    assert rename(batch, "Lamp") == ("In brass.", reason)
    assert by_id("out.csv", "calls")["007"] == ("2",)
    assert "Light" in rename(batch, "Light")[0]


def test_and_its_note_if_the_row_changes_first(batch, provider):
    batch("out.csv")
    revised(provider)
    assert "Light" in rename(batch, "Light")[0] and "Say brass." in str(provider.bodies)


def test_one_that_changed_nothing_rejects_the_answer(batch, provider):
    batch("out.csv")
    revised(provider, text := rows_of("out.csv")[0]["text"])
    assert rename(batch, "Lamp") == (text, "rejected")


def test_two_decisions_on_one_row_stop_the_command(batch):
    batch("out.csv")
    cli("review", trace_of_the_first_row(), "--reject")
    assert "Line 2 of the output has a decision" in decide(batch, review="ok").stderr
    decide(batch, review="")
    assert by_id("out.csv", "stop_reason")["007"] == ("rejected",)


@pytest.mark.parametrize("judge", [("--no-critic",), ("--agree", 2)])
def test_new_checks_do_not_approve_an_answer_that_was_sent_back(batch, provider, judge):
    provider.respond = lambda body: (
        f"Answer: red{'.' * ('Not red' in str(body) and len(judge) > 1)}"
    )
    batch("out.csv", *judge, critic=True)
    with edited("out.csv") as rows:
        rows[0]["review"] = "Not red at all."
    batch("out.csv", *judge, critic=True)
    for _ in range(2):
        batch("out.csv", *judge, "--forbid", "cheap", critic=True)
    assert by_id("out.csv", "status")["007"] == ("partial",)


def test_after_new_checks_a_split_row_keeps_its_doubt_and_is_voted_on_afresh(batch, provider):
    provider.respond = lambda body: f"Answer: {len(provider.bodies)}"
    Path("in.csv").write_text("SKU,Name\n007,Lamp\n")
    flags = "--agree", 2, "--forbid", "cheap"
    batch("out.csv", *flags[:2], critic=True)
    batch("out.csv", *flags, critic=True)
    assert "1 for" in rows_of("out.csv")[0]["feedback"]
    assert (batch("out.csv", *flags, critic=True).exit_code, len(provider.bodies)) == (3, 3)


def test_without_ids_a_worded_row_that_moves_and_changes_stops_the_command(batch, provider):
    command = "batch", "in.csv", "-o", "out.csv", "--template", "{Name}", "--no-critic"
    command += "--max-words", 9, "--model", "m", "--base-url", provider.url
    cli(*command)
    with edited("out.csv") as rows:
        rows[2]["text"] = "Mine."
    Path("in.csv").write_text(INPUT.replace("007,Lamp\n", "").replace("Pot", "Pan"))
    assert "Row 3 has a person's words" in cli(*command).stderr


@pytest.mark.parametrize(
    ("cell", "is_same"),
    [("3 May 2024", False), ("03.05.2024", False), ("5-Mar-24", True), ("05.03.2024", True)],
)
def test_a_day_and_month_that_were_swapped_are_an_edit(cell, is_same):
    assert is_same_value(cell, "2024-03-05", decimal_comma=False) == is_same


@pytest.mark.parametrize("words", ["ok AB", "OK, checked", "approved by Anna", "keep as is", "ja"])
def test_a_signed_approval_is_not_paid_for_as_a_note(batch, provider, words):
    batch(output := Path("out.csv"))
    with edited(output) as rows:
        rows[0]["review"] = words
    assert ("is no decision" in batch(output).stderr, provider.bodies) == (True, [])


def test_decisions_under_another_heading_are_not_dropped(batch, output):
    batch(output)
    with edited(output) as rows:
        for row in rows:
            row["Review (Anna)"] = row.pop("review") or "no"
    assert "there is no column review" in batch(output).stderr


def test_without_its_ids_the_missing_columns_are_named(batch):
    batch(output := Path("out.csv"))
    with edited(output) as rows:
        for row in rows:
            del row["id"], row["run_id"]
    assert "has lost the columns id and run_id" in batch(output).stderr


@pytest.mark.parametrize(
    "steps", [[("no", ""), ("redo", "Old.")], [("Warmer.", "New."), ("Shorter.", "Old.")]]
)
def test_a_text_that_was_turned_down_does_not_come_back_approved(batch, provider, steps):
    provider.respond = lambda _: "Old."
    batch(output := Path("out.csv"))
    for words, reply in steps:
        provider.respond = lambda _, reply=reply: reply
        with edited(output) as rows:
            rows[0]["review"] = words
        batch(output)
    assert provider.bodies
    assert by_id(output, "status")["007"] == ("partial",)
    assert (batch(output).exit_code, provider.bodies) == (3, [])
