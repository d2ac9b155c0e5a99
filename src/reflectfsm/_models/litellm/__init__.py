"""The litellm route, which reaches every provider that the direct route does not."""
