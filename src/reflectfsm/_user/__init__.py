"""The boundary to what the user supplies.

These modules call checks, fixes, tools and key functions and turn their results into events. They
also validate typed output, and normalize criteria, sources and the rows of a table.
"""
