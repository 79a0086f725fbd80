"""What became of each cluster since an earlier run."""

from collections import defaultdict
from typing import Any

from graphfill.report.wording import in_words


def changes_by_cluster(changes: dict[str, Any] | None) -> dict[int, str]:
    """From a Clusterer's `changes_`, a few words for each present cluster that is new, split or merged."""
    if changes is None:
        return {}
    phrases = defaultdict(list)
    for number in changes["new"]:
        phrases[number].append("new")
    for split in changes["split"]:
        earlier = split["cluster"]
        others = [number for number in split["into"] if number != earlier]
        for number in others:
            phrases[number].append(f"split from {earlier}")
        if earlier in split["into"]:
            phrases[earlier].append(f"lost members to {in_words(others)}")
    for merge in changes["merged"]:
        phrases[merge["cluster"]].append(f"merged from {in_words(merge['from'])}")
    return {number: ", ".join(own) for number, own in phrases.items()}
