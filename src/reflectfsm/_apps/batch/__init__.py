"""The `batch` command's work: answering each row of a file, and reading people's reviews back.

Start with these modules:

- `records` defines what is stored about a row's answer.
- `actions` holds the pure table of what can be done with an answered row, and what follows.
- `progress` stores the rows in SQLite, as `schema` describes. The `output` is a view of it.
- `opening` does everything that comes before the first model call, and `run` does the rest.

`reading_back`, `output_reader`, `decisions`, `terminal_reviews` and `human_text` import what people
have written. `workbook`, `saved_workbook` and `workbook_choice` write into a person's own workbook.
`legacy` reads the progress files of earlier releases.
"""
