"""A `fields` rewrite against a whole one, on invoices that have one planted fault each."""

import json
import random
from collections import Counter

from pydantic import BaseModel, field_validator
from served import PATIENCE, Served

from reflectfsm import Agent, Finding, ReflectionConfig

CASES = 20
FIRMS = ["Alder Print", "Birch Paper", "Cedar Tools", "Elm Foods", "Hazel Glass", "Larch Wool"]
TOWNS = ["Bremen", "Erfurt", "Fulda", "Kassel", "Passau", "Trier"]
GOODS = ["Posters", "Flyers", "Labels", "Folders", "Banners", "Cards", "Stamps", "Boxes"]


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
        bare = iban.replace(" ", "")
        assert int("".join(str(int(c, 36)) for c in bare[4:] + bare[:4])) % 97 == 1, "Miscopied."
        return iban


def amounts_are_products(output):
    return [
        Finding("It is not the quantity times the price.", path=f"lines.{index}.amount")
        for index, line in enumerate(output.lines)
        if abs(line.amount - line.quantity * line.price) > 0.005
    ]


def invoice(luck):
    account = "".join(luck.choices("0123456789", k=18))
    seller, buyer = (
        {"name": name, "town": luck.choice(TOWNS), "vat_id": f"DE{luck.randrange(10**8, 10**9)}"}
        for name in luck.sample(FIRMS, 2)
    )
    lines = [
        {"item": item, "quantity": luck.randrange(2, 40), "price": luck.randrange(150, 3000) / 100}
        for item in luck.sample(GOODS, 5)
    ]
    lines = [line | {"amount": round(line["quantity"] * line["price"], 2)} for line in lines]
    return {
        "number": f"R-{luck.randrange(1000, 9999)}",
        "date": f"2025-{luck.randrange(1, 13):02}-{luck.randrange(1, 29):02}",
        "seller": seller,
        "buyer": buyer,
        "iban": f"DE{98 - int(f'{account}131400') % 97:02}{account}",
        "lines": lines,
        "total": round(sum(line["amount"] for line in lines), 2),
    }


def on_paper(data):
    party = "{name}, {town}, VAT {vat_id}".format_map
    lines = map("{quantity} {item} at {price:.2f}: {amount:.2f}".format_map, data["lines"])
    head = f"{party(data['seller'])}\nInvoice {data['number']} of {data['date']}"
    foot = f"Total {data['total']:.2f}. Please pay to {data['iban']}."
    return "\n".join(["Extract this invoice.", head, f"To: {party(data['buyer'])}", *lines, foot])


def with_a_fault(data, number, luck):
    """In turn: a wrong digit, a wrong amount, a value of the wrong type, and a missing one."""
    data, index = json.loads(json.dumps(data)), luck.randrange(5)
    line = data["lines"][index]
    match number % 4:
        case 0:
            at, iban = luck.randrange(5, 22), data["iban"]
            data["iban"] = f"{iban[:at]}{(int(iban[at]) + 1) % 10}{iban[at + 1 :]}"
            return data, "iban"
        case 1:
            line["amount"] = round(line["amount"] + 10, 2)
            return data, f"lines.{index}.amount"
        case 2:
            line["quantity"] = f"{line['quantity']} pcs"
            return data, f"lines.{index}.quantity"
    del data["buyer"]["vat_id"]
    return data, "buyer.vat_id"


def values(data, path=""):
    if not isinstance(data, dict | list):
        return {path[1:]: data}
    inner = data.items() if isinstance(data, dict) else enumerate(data)
    return {p: v for key, item in inner for p, v in values(item, f"{path}.{key}").items()}


def main():
    luck, figures = random.Random(2), {"fields": Counter(), "edit": Counter()}
    for number in range(CASES):
        truth = invoice(luck)
        draft, at_fault = with_a_fault(truth, number, luck)
        for rewrite, counts in figures.items():
            judges = {"checks": [amounts_are_products], "critic": False}
            config = ReflectionConfig(max_iterations=2, rewrite=rewrite, **judges)
            agent = Agent(llm=Served(900), reflection=config, timeout=PATIENCE)
            result = agent.invoke(on_paper(truth), draft=json.dumps(draft), output_type=Invoice)
            found = values(json.loads(result.text))
            wrong = {path for path, value in values(truth).items() if found.get(path) != value}
            counts["faults gone"] += at_fault not in wrong
            counts["sound values changed"] += len(wrong - {at_fault})
            counts["approved though wrong"] += result.approved and bool(wrong)
            counts["output tokens"] += result.usage.output_tokens
            counts["input tokens"] += result.usage.input_tokens
        print(number + 1, {name: dict(counts) for name, counts in figures.items()}, flush=True)


if __name__ == "__main__":
    main()
