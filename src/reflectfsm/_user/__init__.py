"""Calls the user's checks, fixes, tools and types, and reads what they give."""
