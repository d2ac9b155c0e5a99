"""The litellm route, for every other provider."""
