"""A run as a record: saving, loading, replaying, and the `Result`. Views of it are in `_views`."""
