"""The groups of a dataset, for comparing a grouped fit with a fit of each group."""

from evalcli._utils.arrays import split_indices_by_group


def iter_groups(dataset):
    """Yield each group as an ungrouped dataset."""
    for rows in split_indices_by_group(dataset.get_group_indices(), dataset.group_count):
        yield dataset.ungrouped[rows]
