"""Reads and writes tables in CSV, JSON Lines and Excel files. This package knows nothing of runs.

Reading goes from a file to numbered lines (`readers`, `workbook`), finds the header among them
(`headers`), and turns the lines below it into rows with an id and a prompt (`rows`). Writing either
creates a new workbook (`sheet`) or edits the XML of the user's own one (`in_place`).

A *line* is a position in the file, counted from 1, as an editor or a spreadsheet shows it. A *row*
is one record of the user's data.
"""
