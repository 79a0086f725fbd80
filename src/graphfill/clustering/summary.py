"""A fitted Clusterer in words."""

from typing import Any

from graphfill.utils.wording import counted

MOST_LINES = 30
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
    if model.source_ == "edges" and model.n_features_in_ and not model.reliability_:
        return "The known attributes do not follow the edges, so the clusters rest on the edges alone."
    return SOURCES[model.source_]


def summarise(model: Any) -> str:
    """The count, the verdict, and a line per cluster."""
    filled = [profile for profile in model.profiles_ if profile["size"]]
    count = counted(model.n_clusters_, "cluster")
    lines = [f"{count}. {verdict(model)}"]
    if len(model.level_counts_) > 1:
        counts = ", ".join(f"{count:,}" for count in model.level_counts_)
        lines.append(f"Clusters at each level: {counts}. The data support level_{model.level_ + 1} best.")
    if len(model.relation_weights_) > 1:
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in model.relation_weights_.items())
        lines.append(f"Weights of the relations: {weights}")
    if model.n_clusters != "auto" and model.n_clusters_ < model.n_clusters:
        lines.append(
            f"That is fewer than {model.n_clusters:,}, since the others were too small (--min-size)."
        )
    if len(filled) < model.n_clusters_:
        lines.append(f"Only {len(filled)} have members: the nodes cannot be told apart any further.")
    if model.n_clusters == "auto" and model.n_clusters_ == model.max_clusters:
        lines.append("That is the most that `max_clusters` allows. There may be more.")
    lines.append("cluster     nodes  with attributes  stability  set apart by")
    for profile in filled[:MOST_LINES]:
        lines.append(
            f"{profile['cluster']:7} {profile['size']:9,} {profile['observed_share']:16.0%} "
            f"{profile['stability']:10.2f}  {profile['name']}".rstrip()
        )
    if len(filled) > MOST_LINES:
        lines.append(f"and {len(filled) - MOST_LINES:,} smaller ones")
    return "\n".join(lines)
