"""The picture of a graph's node types and of the relations between them."""

from typing import Any

import networkx as nx
import numpy as np

from graphfill.report.wording import clip

MOST_TYPES = 16
MOST_NAMES = 3


def schema_picture(load: dict[str, Any]) -> dict[str, Any] | None:
    """A box per type and a line per linked pair, at places from 0 to 1. None for a graph of one type."""
    counts = dict(sorted(load["node_types"].items(), key=lambda pair: -pair[1])[:MOST_TYPES])
    if len(counts) < 2:
        return None
    schema = nx.Graph()
    schema.add_nodes_from(counts)
    for name, relation in load["relations"].items():
        for source, target, count in relation["between"]:
            if source in counts and target in counts:
                schema.add_edge(source, target)
                entry = {"name": clip(name.removeprefix(f"{source}.")), "edges": count}
                entry["target"] = target if relation["directed"] else None
                schema.edges[source, target].setdefault("relations", []).append(entry)
    places = dict(zip(counts, _layout(schema).tolist(), strict=True))
    links = {(a, b): own[:MOST_NAMES] for a, b, own in schema.edges(data="relations")}
    return {
        "types": [
            {"name": clip(name), "nodes": count, "at": places[name], "loops": links.get((name, name), [])}
            for name, count in counts.items()
        ],
        "links": [
            _line(places[a], places[b], {x["target"] for x in own}, a, b) | {"relations": own}
            for (a, b), own in links.items()
            if a != b
        ],
        "types_left_out": len(load["node_types"]) - len(counts),
    }


def _line(start: list[float], end: list[float], targets: set[Any], first: str, second: str) -> dict[str, Any]:
    """A line has an arrow if all its relations point one way."""
    start, end = (end, start) if targets == {first} else (start, end)
    return {"start": start, "end": end, "arrow": targets in ({first}, {second})}


def _layout(schema: nx.Graph) -> np.ndarray:
    """Kamada and Kawai's, turned so that its long side is level. Unlinked types count as two steps apart."""
    steps = dict(nx.all_pairs_shortest_path_length(schema))
    distances = {a: {b: steps[a].get(b, 2) for b in schema} for a in schema}
    places = np.array(list(nx.kamada_kawai_layout(schema, dist=distances).values()))
    places = (places - places.mean(axis=0)) @ np.linalg.svd(places - places.mean(axis=0)).Vh.T
    extent = np.ptp(places, axis=0)
    flat = extent < 0.1 * extent.max()
    return np.where(flat, 0.5, (places - places.min(axis=0)) / np.where(flat, 1, extent)).round(3)
