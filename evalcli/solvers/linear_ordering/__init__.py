"""The linear ordering problem: the order of items that satisfies the greatest weight of pairwise preferences."""
