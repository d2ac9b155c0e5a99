"""Compares `rewrite="fields"` with rewriting the whole object, on structured output.

    python benchmarks/fields.py

The script generates 20 invoices from a fixed seed, and plants one fault in the JSON of each. That
JSON is the first draft, and BENCH_MODEL at BENCH_URL gets one attempt to repair it. After each
invoice, the script prints running totals: faults repaired, correct values changed, wrong results
approved, and tokens.
"""

import copy
import json
import random
from collections import Counter

from pydantic import BaseModel, field_validator
from served import TIMEOUT_SECONDS, Served

from reflectfsm import Agent, Finding, ReflectionConfig

CASES = 20
FIRMS = ["Alder Print", "Birch Paper", "Cedar Tools", "Elm Foods", "Hazel Glass", "Larch Wool"]
TOWNS = ["Bremen", "Erfurt", "Fulda", "Kassel", "Passau", "Trier"]
GOODS = ["Posters", "Flyers", "Labels", "Folders", "Banners", "Cards", "Stamps", "Boxes"]


# The classes and the check below have no docstrings, because those would be sent to the model.
class Party(BaseModel):
    name: str
    town: str
    vat_id: str


class Line(BaseModel):
    item: str
    quantity: int
    price: float
    amount: float


class Invoice(BaseModel):
    number: str
    date: str
    seller: Party
    buyer: Party
    iban: str
    lines: list[Line]
    total: float

    @field_validator("iban")
    @classmethod
    def has_its_checksum(cls, iban):
        compact = iban.replace(" ", "")
        digits = "".join(str(int(character, 36)) for character in compact[4:] + compact[:4])
        assert int(digits) % 97 == 1, "Miscopied."
        return iban


def amounts_are_products(output):
    return [
        Finding("It is not the quantity times the price.", path=f"lines.{index}.amount")
        for index, line in enumerate(output.lines)
        if abs(line.amount - line.quantity * line.price) > 0.005
    ]


def random_invoice(rng):
    """Return the data of a correct invoice with five lines."""
    account = "".join(rng.choices("0123456789", k=18))
    seller, buyer = (
        {"name": name, "town": rng.choice(TOWNS), "vat_id": f"DE{rng.randrange(10**8, 10**9)}"}
        for name in rng.sample(FIRMS, 2)
    )
    lines = [
        {"item": item, "quantity": rng.randrange(2, 40), "price": rng.randrange(150, 3000) / 100}
        for item in rng.sample(GOODS, 5)
    ]
    lines = [line | {"amount": round(line["quantity"] * line["price"], 2)} for line in lines]
    return {
        "number": f"R-{rng.randrange(1000, 9999)}",
        "date": f"2025-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}",
        "seller": seller,
        "buyer": buyer,
        "iban": f"DE{98 - int(f'{account}131400') % 97:02}{account}",
        "lines": lines,
        "total": round(sum(line["amount"] for line in lines), 2),
    }


def extraction_prompt(data):
    """Return the prompt, which shows the invoice as plain text."""
    party = "{name}, {town}, VAT {vat_id}".format_map
    lines = map("{quantity} {item} at {price:.2f}: {amount:.2f}".format_map, data["lines"])
    head = f"{party(data['seller'])}\nInvoice {data['number']} of {data['date']}"
    foot = f"Total {data['total']:.2f}. Please pay to {data['iban']}."
    return "\n".join(["Extract this invoice.", head, f"To: {party(data['buyer'])}", *lines, foot])


def plant_fault(data, number, rng):
    """Return a copy of the data with one fault, and the path of the faulty field.

    The case's number selects the fault: a wrong digit, a wrong amount, a value of the wrong type,
    or a missing value.
    """
    data = copy.deepcopy(data)
    index = rng.randrange(5)
    line = data["lines"][index]
    match number % 4:
        case 0:
            position = rng.randrange(5, 22)
            iban = data["iban"]
            wrong_digit = (int(iban[position]) + 1) % 10
            data["iban"] = f"{iban[:position]}{wrong_digit}{iban[position + 1 :]}"
            return data, "iban"
        case 1:
            line["amount"] = round(line["amount"] + 10, 2)
            return data, f"lines.{index}.amount"
        case 2:
            line["quantity"] = f"{line['quantity']} pcs"
            return data, f"lines.{index}.quantity"
    del data["buyer"]["vat_id"]
    return data, "buyer.vat_id"


def values_by_path(data, path=""):
    """Flatten nested data into a dict whose keys are paths such as `lines.0.amount`."""
    if not isinstance(data, dict | list):
        return {path[1:]: data}
    children = data.items() if isinstance(data, dict) else enumerate(data)
    values = {}
    for key, child in children:
        values |= values_by_path(child, f"{path}.{key}")
    return values


def main():
    rng = random.Random(2)
    figures = {"fields": Counter(), "edit": Counter()}
    for number in range(CASES):
        truth = random_invoice(rng)
        draft, faulty_path = plant_fault(truth, number, rng)
        for rewrite, counts in figures.items():
            judges = {"checks": [amounts_are_products], "critic": False}
            config = ReflectionConfig(max_iterations=2, rewrite=rewrite, **judges)
            agent = Agent(llm=Served(900), reflection=config, timeout=TIMEOUT_SECONDS)
            result = agent.invoke(
                extraction_prompt(truth), draft=json.dumps(draft), output_type=Invoice
            )
            found = values_by_path(json.loads(result.text))
            wrong = {
                path for path, value in values_by_path(truth).items() if found.get(path) != value
            }
            counts["faults gone"] += faulty_path not in wrong
            counts["sound values changed"] += len(wrong - {faulty_path})
            counts["approved though wrong"] += result.approved and bool(wrong)
            counts["output tokens"] += result.usage.output_tokens
            counts["input tokens"] += result.usage.input_tokens
        print(number + 1, {name: dict(counts) for name, counts in figures.items()}, flush=True)


if __name__ == "__main__":
    main()
