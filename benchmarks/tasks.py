"""Seeded tasks that code can grade: five kinds, in a tuning half and a reporting half.

`check` is what a user could write, and every system gets it. `right` is the ground truth, which
no system sees. They differ for extraction (true values) and SQL (a second database).
"""

import datetime
import random
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

INSTRUCTIONS = "Follow the request exactly. Reply with the answer only."
PER_KIND = 32

NOUNS = """river candle engine garden letter window market pillow bridge orange ladder forest
ticket mirror basket winter doctor pencil island rabbit kitchen thunder blanket station bottle
village hammer jacket castle lemon violin carpet harbor wallet meadow rocket tunnel"""
TOPICS = """bicycles, coffee, libraries, volcanoes, chess, bees, trains, bread, glaciers, jazz,
deserts, museums, owls, swimming, maps, rain, pianos, lighthouses, tea, camping"""
FIRST_NAMES = ["Mira", "Tomas", "Aiko", "Jonas", "Leila", "Pavel", "Nora", "Idris", "Greta", "Omar"]
CITIES = ["Lisbon", "Oslo", "Turin", "Ghent", "Porto", "Leeds"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]


@dataclass(frozen=True)
class Task:
    id: str
    kind: str
    prompt: str
    check: Callable[[str], list[str]]
    truth: Callable[[str], bool]

    def right(self, text):
        return not self.check(text) and self.truth(text)


def has(word, text):
    return re.search(rf"\b{re.escape(word)}(s|es)?\b", text, re.IGNORECASE) is not None


def unfenced(text):
    fenced = re.search(r"```\w*\n(.*?)```", text, re.DOTALL)
    return (fenced[1] if fenced else text).strip()


def sentences(text):
    return [part for part in re.split(r"(?<=[.!?])\s+", text.strip()) if part]


def words(rng):
    wanted = rng.sample(NOUNS.split(), 5)

    def check(text):
        reasons = [f'Use the word "{word}".' for word in wanted if not has(word, text)]
        if len(sentences(text)) != 1:
            reasons.append(f"Write one sentence, not {len(sentences(text))}.")
        if len(text.split()) < 9:
            reasons.append("Write a full sentence of nine words or more.")
        return reasons

    return f"Write one sentence that uses all of these words: {', '.join(wanted)}.", check, bool


def form(rng):
    topic = rng.choice(TOPICS.split(",")).strip()
    most, opener = rng.choice([12, 15, 20, 25]), rng.choice(["Today", "Many", "Imagine", "Every"])
    rules = [
        ("Use no commas.", lambda text: "," not in text),
        (f'Begin with the word "{opener}".', lambda text: text.strip('" ').startswith(opener)),
        ("End with an exclamation mark.", lambda text: text.strip('" ').endswith("!")),
        ("Include a number written in digits.", lambda text: bool(re.search(r"\d", text))),
        ('Do not use the word "and".', lambda text: not has("and", text)),
    ]
    rules = rng.sample(rules, 2)

    def check(text):
        reasons, count = [rule for rule, holds in rules if not holds(text)], len(text.split())
        if not 5 <= count <= most:
            reasons.append(f"Use 5 to {most} words, not {count}.")
        return reasons

    stated = " ".join(rule for rule, _ in rules)
    return f"Write about {topic} in 5 to {most} words. {stated}", check, bool


class Order(BaseModel):
    customer: str
    code: str = Field(pattern=r"^[A-Z]{2}-\d{3}$")
    quantity: int = Field(strict=True)
    date: datetime.date
    shipping: Literal["standard", "express"]


def extraction(rng):
    count, counted = rng.choice([(2, "two"), (3, "three"), (7, "seven"), (12, "a dozen")])
    shipping, phrase = rng.choice(
        [("express", "by the fastest courier"), ("standard", "by ordinary post")]
    )
    true = Order(
        customer=rng.choice(FIRST_NAMES),
        code=f"{rng.choice(['KT', 'RB', 'MX'])}-{rng.randint(100, 999)}",
        quantity=count,
        date=datetime.date(2025, rng.randint(1, 12), rng.randint(13, 28)),
        shipping=shipping,
    )
    message = (
        f"Hello, {true.customer} here. Please send {counted} lamps, item "
        f"{true.code.lower()}, {phrase} on {true.date:%d %B %Y}."
    )
    prompt = (
        f'Message: "{message}"\n'
        "Extract a JSON object with the keys customer, code (upper case), quantity (integer), "
        'date (YYYY-MM-DD) and shipping ("standard" or "express").'
    )

    def check(text):
        try:
            order = Order.model_validate_json(unfenced(text))
        except ValidationError as error:
            return [f"{'.'.join(map(str, e['loc'])) or 'JSON'}: {e['msg']}" for e in error.errors()]
        said = {"customer": order.customer, "code": order.code}
        return [
            f"{key}: take it from the message."
            for key, value in said.items()
            if not value or not has(value, message)
        ]

    return prompt, check, lambda text: Order.model_validate_json(unfenced(text)) == true


SCHEMA = """CREATE TABLE clients(id INTEGER, name TEXT, city TEXT);
CREATE TABLE sales(id INTEGER, client_id INTEGER, amount INTEGER, year INTEGER);"""
JOINED = "FROM sales s JOIN clients c ON c.id = s.client_id"
QUESTIONS = [
    (
        "the total amount of {year} sales to clients in {city}",
        "SELECT sum(amount) {joined} WHERE city = '{city}' AND year = {year}",
    ),
    (
        "the name of the client with the highest total amount in {year}",
        "SELECT name {joined} WHERE year = {year} GROUP BY c.id ORDER BY sum(amount) DESC LIMIT 1",
    ),
    (
        "how many different clients in {city} had a sale above {amount}",
        "SELECT count(DISTINCT c.id) {joined} WHERE city = '{city}' AND amount > {amount}",
    ),
    (
        "each city and its number of sales above {amount}",
        "SELECT city, count(*) {joined} WHERE amount > {amount} GROUP BY city",
    ),
    (
        "the names of the clients with no sale above {amount} in {year}",
        "SELECT name FROM clients WHERE id NOT IN "
        "(SELECT client_id FROM sales WHERE year = {year} AND amount > {amount})",
    ),
    (
        "the largest amount that the client named {name} paid in {year}",
        "SELECT max(amount) {joined} WHERE name = '{name}' AND year = {year}",
    ),
]


def rows(query, seed):
    rng = random.Random(seed)
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(SCHEMA)
        clients = [(i, name, CITIES[i % 6]) for i, name in enumerate(FIRST_NAMES)]
        sales = [
            (i, rng.randrange(10), rng.randint(1, 999), rng.randint(2021, 2024)) for i in range(150)
        ]
        db.executemany("INSERT INTO clients VALUES (?, ?, ?)", clients)
        db.executemany("INSERT INTO sales VALUES (?, ?, ?, ?)", sales)
        db.execute("PRAGMA query_only = ON")
        db.set_progress_handler(lambda: True, 5_000_000)
        return sorted(db.execute(query).fetchall(), key=repr)


def sql(rng):
    values = {
        "year": rng.randint(2021, 2024),
        "city": rng.choice(CITIES),
        "amount": rng.randrange(500, 900, 10),
        "name": rng.choice(FIRST_NAMES),
        "joined": JOINED,
    }
    question, answer = (part.format(**values) for part in rng.choice(QUESTIONS))

    def check(text):
        try:
            got, expected = rows(unfenced(text), seed=1), rows(answer, seed=1)
        except sqlite3.Error as error:
            return [f"The query must run, but SQLite says: {error}."]
        if got and expected and len(got[0]) != len(expected[0]):
            return [f"Select exactly {len(expected[0])} column(s), not {len(got[0])}."]
        if got != expected:
            return [f"On the test data it must return {expected[:3]}, not {got[:3]}."]
        return []

    prompt = f"{SCHEMA}\nWrite one SQLite query that returns {question}."
    return prompt, check, lambda text: rows(unfenced(text), seed=2) == rows(answer, seed=2)


def editing(rng):
    (old_name, name), (old_day, day) = rng.sample(FIRST_NAMES, 2), rng.sample(DAYS, 2)
    city, room = rng.choice(CITIES), rng.randint(11, 89)
    extra = rng.choice(["parking", "lunch", "coffee"])
    text = (
        f"{old_name} will lead the {city} workshop on {old_day}. We meet in room {room}. "
        f"Free {extra} is included. Send questions to {old_name} before {old_day}."
    )

    def check(edit):
        swaps = [(old_name, name), (old_day, day)]
        reasons = [f'Replace every "{old}" with "{new}".' for old, new in swaps if has(old, edit)]
        if has(extra, edit):
            reasons.append(f"Delete the sentence about {extra}.")
        kept = [f"{city} workshop on {day}", f"room {room}", f"questions to {name}"]
        return reasons + [f'Include "{part}".' for part in kept if not has(part, edit)]

    prompt = (
        f'Text: "{text}"\nEdit the text: change {old_name} to {name}, change {old_day} to {day}, '
        f"and delete the sentence about {extra}. Keep the rest."
    )
    return prompt, check, bool


KINDS = [words, form, extraction, sql, editing]


def load(half):
    """The tasks of the "tune" or the "report" half, with the kinds in turn and no prompt twice."""
    rng, seen, tasks = random.Random(2026), set(), []
    for number in range(2 * PER_KIND):
        for kind in KINDS:
            while (made := kind(rng))[0] in seen:
                pass
            seen.add(made[0])
            tasks.append(Task(f"{kind.__name__}-{number}", kind.__name__, *made))
    middle = len(tasks) // 2
    return {"tune": tasks[:middle], "report": tasks[middle:]}[half]
