"""Random edits to a batch's input and output never move a value or lose a person's text.

Every value names the product that it belongs to, so a value in another row is recognized. The
model is a list of products, and a record of what the person has typed for each.
"""

import csv
import random
import re
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from helpers import cli
from sheets import edited, rows_of

GONE = "not in the input"
SHAPES = [
    ("list.csv", "out.csv"),
    ("list.csv", "out.jsonl"),
    ("list.csv", "out.xlsx"),
    ("list.xlsx", "out.xlsx"),
    ("formulas.xlsx", "out.xlsx"),
    ("total.xlsx", "out.xlsx"),
]


@dataclass(frozen=True)
class Product:
    sku: str
    name: str
    price: int


class World:
    def __init__(self, seed, source, output, has_ids, provider):
        self.random, self.numbers = random.Random(seed), count(100)
        self.source, self.output, self.has_ids = source, Path(output), has_ids
        self.provider = provider
        self.products = [self.new_product() for _ in range(4)]
        self.accepted = list(self.products)  # The input of the last run that went through.
        self.removed = []
        self.typed = {}  # By SKU and column, what must be in that row while it is in the input.
        self.on_skipped_rows = set()  # Without ids, such a row is not recognized once it changes.
        self.kept = set()  # What must be in the output, or in a copy of it.

    def new_product(self):
        number = next(self.numbers)
        name = "Twin" if self.random.random() < 0.25 else f"Thing{number}"
        return Product(f"S{number}", name, number)

    def edit_input(self):
        products, pick = self.products, self.random
        at = pick.randrange(len(products))
        match pick.choice(
            ["add", "remove", "restore", "shuffle", "price", "name", "swap", "blank"]
        ):
            case "add":
                products.insert(pick.randint(0, len(products)), self.new_product())
            case "remove" if len(products) > 3:
                self.removed.append(products.pop(at))
            case "restore" if self.removed:
                if (product := self.removed.pop()).sku not in {one.sku for one in products}:
                    products.insert(at, product)
            case "shuffle":
                pick.shuffle(products)
            case "price":
                products[at] = replace(products[at], price=next(self.numbers))
            case "name":
                products[at] = replace(products[at], name=f"Thing{next(self.numbers)}")
            case "swap":
                self.removed.append(products[at])
                products[at] = self.new_product()
            case "blank":
                products[at] = replace(products[at], name="")

    def write_input(self):
        rows = [["SKU", "Name", "Price"], *([p.sku, p.name, p.price] for p in self.products)]
        if self.source.endswith(".csv"):
            with open(self.source, "w", newline="") as file:
                csv.writer(file).writerows(rows)
            return
        with xlsxwriter.Workbook(self.source) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
            if self.source != "list.xlsx":
                sheet.write("D1", "Gross")
                for line, product in enumerate(self.products, 2):
                    sheet.write_formula(f"D{line}", f"=C{line}*2", None, product.price * 2)
            if self.source == "total.xlsx":
                total = sum(product.price for product in self.products)
                sheet.write(f"A{line + 1}", "Total")
                sheet.write_formula(f"C{line + 1}", f"=SUM(C2:C{line})", None, total)

    @contextmanager
    def rows(self):
        """The output's rows as a person edits them. In a workbook, the total stays last."""
        if self.output.suffix != ".xlsx":
            with edited(self.output) as rows:
                for row in rows:
                    row.setdefault("Mine", "")
                yield rows
            return
        book, rows = openpyxl.load_workbook(self.output), rows_of(self.output)
        sheet, totals = book.worksheets[0], [row for row in rows if row["SKU"] == "Total"]
        names = [cell.value for cell in sheet[1]]
        rows = [row for row in rows if row not in totals]
        yield rows
        if "Mine" not in names:
            names.append("Mine")
        sheet.delete_rows(1, sheet.max_row)
        for at, name in enumerate(names, 1):
            sheet.cell(1, at, name)
        for line, row in enumerate([*rows, *totals], 2):
            if row in totals:
                row["Price"] = f"=SUM(C2:C{line - 1})"
            elif str(row.get("Gross")).startswith("="):
                row["Gross"] = f"=C{line}*2"
            for at, name in enumerate(names, 1):
                sheet.cell(line, at, row.get(name) if row.get(name) != "" else None)
        book.save(self.output)

    def edit_output(self):
        action = self.random.choice(["Mine", "Mine", "text", "note", "ok", "sort", "sheet"])
        if action == "sheet" and self.output.suffix == ".xlsx":
            book = openpyxl.load_workbook(self.output)
            book.create_sheet()["A1"] = words = f"Aside {next(self.numbers)}."
            self.kept.add(words)
            book.save(self.output)
            return
        with self.rows() as rows:
            row = self.random.choice([row for row in rows if row["status"] != GONE])
            words = f"{action} {next(self.numbers)} for {row['SKU']}."
            is_open = row["text"] and not row["review"] and (row["SKU"], "text") not in self.typed
            if action == "Mine" or (action == "text" and is_open):
                self.kept.discard(row.get(action))
                row[action] = self.typed[row["SKU"], action] = words
                self.kept.add(words)
                if not row["Name"]:
                    self.on_skipped_rows.add((row["SKU"], action))
            elif action in ("note", "ok") and is_open:
                row["review"] = "ok" if action == "ok" else words
            elif action == "sort":
                self.random.shuffle(rows)

    def command(self):
        self.write_input()
        self.provider.bodies.clear()
        job = ["--template", "{Name}", "--keep-columns", "--no-critic", "--max-words", 99]
        if self.has_ids:
            job += ["--id", "{SKU}"]
        model = "--model", "m", "--base-url", self.provider.url
        return cli("batch", self.source, "-o", self.output, *job, *model).stderr

    def run(self):
        """If the command stops, the person does as it says, and then it must go through."""
        before = self.output.read_bytes() if self.output.exists() else None
        said = self.command()
        for _ in range(2):
            if "Error:" not in said:
                break
            assert (self.output.read_bytes(), self.provider.bodies) == (before, []), said
            if copy := re.search(r"copy the output to (\S+)", said):
                shutil.copy(self.output, copy[1])
            else:
                assert re.search("a person's words|would lose them", said), said
                self.products = list(self.accepted)
            said = self.command()
        assert "Error:" not in said
        self.accepted = list(self.products)
        self.check()

    def check(self):
        rows = rows_of(self.output)
        for row in rows:
            for column in ("Mine", "text", "review"):
                assert re.findall(r"for (S\d+)", str(row.get(column))) in ([], [row["SKU"]])
        live = [row for row in rows if row["status"] != GONE and row["SKU"] != "Total"]
        found = sorted((row["SKU"], row["Name"], int(row["Price"])) for row in live)
        assert found == sorted((p.sku, p.name, p.price) for p in self.products)
        by_sku = {row["SKU"]: row for row in live}
        for (sku, column), words in list(self.typed.items()):
            row = by_sku.get(sku)
            if row and (row["Name"] or (column == "Mine" and self.has_ids)):
                if self.has_ids or (sku, column) not in self.on_skipped_rows:
                    assert row.get(column) == words
            else:
                del self.typed[sku, column]
        for row in (row for row in live if row["text"].startswith("About")):
            assert row["text"].split()[1] == row["Name"]
        everything = self.everything()
        assert [words for words in self.kept if words not in everything] == []
        if self.source in ("formulas.xlsx", "total.xlsx"):
            self.check_formulas()

    def check_formulas(self):
        _, *values = openpyxl.load_workbook(self.output, data_only=True).worksheets[0].values
        for sku, _, price, gross, *_ in values:
            if sku == "Total":
                assert price in (None, sum(product.price for product in self.products))
            else:
                assert gross in (None, price * 2)
        if self.source == "total.xlsx":
            rows = rows_of(self.output)
            totals = [row["Price"] for row in rows if row["SKU"] == "Total"]
            assert totals == [rows[-1]["Price"]] == [f"=SUM(C2:C{len(self.products) + 1})"]

    def everything(self):
        texts = []
        for path in Path().glob(f"out*{self.output.suffix}"):
            if path.suffix == ".xlsx":
                texts += [str(list(sheet.values)) for sheet in openpyxl.load_workbook(path)]
            else:
                texts.append(path.read_text("utf-8"))
        return "\n".join(texts)


@pytest.mark.parametrize("seed", range(3, 6))
@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize(("source", "output"), SHAPES)
def test_no_value_moves_and_no_text_is_lost(
    provider, tmp_path, monkeypatch, source, output, has_ids, seed
):
    def respond(body):
        name = re.search(r"Twin|Thing\d+", str(body))[0]
        return f"About {name} in {next(replies)} words."

    monkeypatch.chdir(tmp_path)
    provider.respond, replies = respond, count()
    world = World(f"{seed} {source} {output} {has_ids}", source, output, has_ids, provider)
    world.run()
    for _ in range(8):
        for _ in range(world.random.randint(1, 4)):
            world.random.choice([world.edit_input, world.edit_output])()
        world.run()
