"""Ways to look at traces: in the terminal, as Mermaid, as a page, and summed up in a report."""
