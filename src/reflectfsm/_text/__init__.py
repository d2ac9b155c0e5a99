"""Reading and editing text."""
