"""The code behind `reflectfsm lint` and `reflectfsm fix`, which work on prose in files.

Start with `document_lint`, which finds and fixes the faults of one document with the runs that
`linter` prepares. `files` finds, reads and writes the files. `document` separates a file's prose
from its code and markup, with the help of `markdown` and `dialects`. `section` turns a part of a
document into the draft of one run, and `rules` adapts the user's checks and fixes to it.
"""
