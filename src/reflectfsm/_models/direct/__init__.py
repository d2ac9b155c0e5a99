"""The direct route: an OpenAI-compatible endpoint, over our own HTTP clients."""
