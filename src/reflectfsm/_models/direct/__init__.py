"""The direct route, which calls an OpenAI-compatible endpoint with our own HTTP clients."""
