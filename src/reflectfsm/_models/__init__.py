"""One request to one normalised reply. A new kind of model is an `Adapter`, named in `resolve`."""
