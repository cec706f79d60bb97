"""Corrections for multiple comparisons."""

from collections.abc import Sequence


def reject_with_holm(p_values: Sequence[float], alpha: float) -> list[bool]:
    """Return whether Holm's step-down procedure rejects each hypothesis, at the family-wise error rate `alpha`.

    The i-th smallest of m `p_values`, counted from 0, is rejected if it is below alpha / (m − i) and all smaller
    ones are rejected. This holds under any dependence between the tests.
    """
    is_rejected = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] >= alpha / (len(p_values) - rank):
            break
        is_rejected[index] = True
    return is_rejected
