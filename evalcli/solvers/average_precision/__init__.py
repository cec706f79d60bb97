"""The constant order of labels with the greatest mean average precision."""
