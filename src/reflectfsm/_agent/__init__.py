"""The friendly surface. Spellings and presets end here; `engine` hands the rest to the runners."""
