"""The two labels of a binary target, and which of them is positive."""

from collections.abc import Sequence

from evalcli._utils.formatting import format_list
from evalcli.config.target import TargetConfig
from evalcli.targets.labels import LabelEncoder, find_known_pair


def resolve_binary_labels(config: TargetConfig, encoder: LabelEncoder, cost_labels: Sequence[str]) -> list[str]:
    """Return exactly two labels, or raise InputError.

    If the rows have one label, the other comes from `cost_labels`, from the key `positive`, or from a known pair.
    """
    labels = list(encoder.labels)
    if len(labels) == 1 and not config.labels:
        known_labels = [_match_case(label, labels[0]) for label in find_known_pair(labels) or ()]
        candidates = [*cost_labels, *filter(None, [config.positive]), *known_labels]
        labels += [label for label in candidates if encoder.encode_label(label) < 0][:1]
    if len(labels) == 2:
        return labels
    message = f"a binary target has two labels, not {len(labels)}: {format_list(labels)}"
    if len(labels) < 2 or config.labels:
        raise config.make_error("labels" if config.labels else "target_space", message, "List the two under labels.")
    pair = next(filter(None, (find_known_pair([label]) for label in labels)), ())
    extra_label = next(label for label in reversed(labels) if label.casefold() not in pair)
    raise encoder.make_error(
        extra_label, message, "Merge them with relabel, or set na_values or target_space: nominal."
    )


def find_known_positive(labels: Sequence[str]) -> int | None:
    """Return the index of the positive one of two `labels` such as no and yes, or None if they are not a known pair."""
    pair = find_known_pair(labels)
    return int(labels[1].casefold() == pair[1]) if pair else None


def _match_case(text: str, example: str) -> str:
    if example.isupper():
        return text.upper()
    return text.title() if example.istitle() else text
