"""The types that all layers share: target types, datasets, predictions, ragged arrays and diagnostics."""
