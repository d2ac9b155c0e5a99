"""Shows traces, measurements and faults to people: in a terminal, as Mermaid, or as an HTML page.

The modules here only lay out what they are given. They decide nothing about a run.
"""
