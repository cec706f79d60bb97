"""The differences between two stored JSON reports."""
