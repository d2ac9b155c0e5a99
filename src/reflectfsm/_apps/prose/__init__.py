"""The code behind `reflectfsm lint` and `reflectfsm fix`, which work on prose in files.

`files` finds, reads and writes the files. `document` separates a file's prose from its code and
markup, with the help of `markdown` and `dialects`. `section` turns a part of a document into the
draft of one run, and `rules` adapts the user's checks and fixes to it. `linter` puts these
together, so start reading there.
"""
