"""A fitted Clusterer in words."""

from collections.abc import Iterator
from typing import Any

from graphfill.clustering.previous import Changes
from graphfill.utils.wording import counted

MOST_LINES = 30
MOST_LISTED_NUMBERS = 10
OUTCOMES = {
    "communities": "They are the communities at modularity's scale.",
    "blocks": "They are the finest communities that the edges support.",
    "search": "They come from a search for large groups.",
}
SOURCES = {
    "both": "The clusters rest on the edges and the attributes together.",
    "edges": "The edges alone gave the clearest clusters.",
    "attributes": "The clusters rest on the attributes, which tell more than any edges do.",
}


def verdict(model: Any) -> str:
    """One or two sentences on what the clusters rest on."""
    if not model.has_structure_:
        forced = " These clusters are arbitrary." if model.n_clusters_ > 1 else ""
        return f"No cluster structure was found: the edges and attributes show none beyond chance.{forced}"
    if model.outcome_ == "profiles":
        return "They are segments of nodes that link to like things. Their own columns only describe them."
    basis = SOURCES[model.source_]
    if model.source_ == "edges" and model.n_features_in_ and not model.reliability_:
        basis = "The known attributes do not follow the edges, so the clusters rest on the edges alone."
    if model.n_clusters == "auto" and model.outcome_ in OUTCOMES:
        return f"{OUTCOMES[model.outcome_]} {basis}"
    return basis


def change_lines(changes: Changes | None) -> list[str]:
    """What became of the earlier clusters, a sentence to a line."""
    if changes is None:
        return []
    lines = [
        f"{changes['kept']:.0%} of the {counted(changes['compared'], 'earlier node')} keep their number."
    ]
    splits = [f"{split['cluster']} into {_listed(split['into'])}" for split in changes["split"]]
    merges = [f"{_listed(merge['from'])} into {merge['cluster']}" for merge in changes["merged"]]
    for title, items in (("Split", splits), ("Merged", merges)):
        if items:
            lines.append(f"{title}: {_listed(items, '; ')}.")
    for title, numbers in (("New", changes["new"]), ("Vanished", changes["vanished"])):
        if numbers:
            lines.append(f"{title}: {_listed(numbers)}.")
    return lines


def summarise(model: Any) -> str:
    """The count, the verdict, and a line per cluster."""
    filled = [profile for profile in model.profiles_ if profile["size"]]
    lines = [f"{counted(model.n_clusters_, 'cluster')}. {verdict(model)}"]
    lines += _remarks(model, len(filled))
    lines += change_lines(model.changes_)
    lines.append("cluster     nodes  with attributes  stability  set apart by")
    for profile in filled[:MOST_LINES]:
        lines.append(
            f"{profile['cluster']:7} {profile['size']:9,} {profile['observed_share']:16.0%} "
            f"{profile['stability']:10.2f}  {profile['name']}".rstrip()
        )
    if len(filled) > MOST_LINES:
        lines.append(f"and {len(filled) - MOST_LINES:,} smaller ones")
    return "\n".join(lines)


def _remarks(model: Any, n_filled: int) -> Iterator[str]:
    if len(model.level_counts_) > 1:
        counts = ", ".join(f"{count:,}" for count in model.level_counts_)
        yield f"Clusters at each level: {counts}. The result is level_{model.level_ + 1}."
    if len(model.relation_weights_) > 1:
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in model.relation_weights_.items())
        yield f"Weights of the relations: {weights}"
    if model.n_clusters != "auto" and model.n_clusters_ < model.n_clusters:
        yield f"That is fewer than {model.n_clusters:,}, since the others were too small (--min-size)."
    if n_filled < model.n_clusters_:
        yield f"Only {n_filled} have members: the nodes cannot be told apart any further."
    if model.n_clusters == "auto" and model.n_clusters_ == model.max_clusters:
        yield "That is the most that `max_clusters` allows. There may be more."


def _listed(items: list[Any], separator: str = ", ") -> str:
    shown = separator.join(map(str, items[:MOST_LISTED_NUMBERS]))
    return (
        shown
        if len(items) <= MOST_LISTED_NUMBERS
        else f"{shown} and {len(items) - MOST_LISTED_NUMBERS:,} more"
    )
