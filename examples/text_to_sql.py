"""Text to SQL: only SELECT may run, SQLite's errors are the feedback, the critic sees the rows."""

import sqlite3
from contextlib import closing

from reflectfsm import Agent, Check, CheckResult, ReflectionConfig

SCHEMA = "CREATE TABLE books(title TEXT, genre TEXT, copies_sold INTEGER);"
BOOKS = [("Salt Roads", "travel", 120), ("Night Ferry", "crime", 340), ("Cold Key", "crime", 95)]
READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)


def is_select(sql):
    """Reply with one bare SELECT statement, with no code fence and no explanation."""
    return sql.lstrip().upper().startswith(("SELECT", "WITH"))


def runs(sql, context):
    rows = context.execute(sql).fetchmany(20)
    return CheckResult(bool(rows), feedback="It returns no rows.", evidence=f"It returns {rows}")


agent = Agent(
    instructions=f"Reply with one SQLite query, and nothing else.\n{SCHEMA}",
    reflection=ReflectionConfig(
        checks=[Check(is_select, gate=True), Check(runs, catch=sqlite3.Error)]
    ),
)

with closing(sqlite3.connect(":memory:")) as db:
    db.execute(SCHEMA)
    db.executemany("INSERT INTO books VALUES (?, ?, ?)", BOOKS)
    # The database itself refuses all but reading, whatever slips past is_select.
    db.set_authorizer(lambda act, *_: sqlite3.SQLITE_OK if act in READING else sqlite3.SQLITE_DENY)

    result = agent.invoke("What is the total of copies sold for each genre?", context=db)
    print(result.text)
    print(db.execute(result.text).fetchall() if result.approved else result.feedback)
