"""Choose what the clusters rest on, from what was measured. Nothing here looks at the graph."""

from typing import Literal, NamedTuple

ClusterBasis = Literal["communities", "blocks", "search", "profiles", "attributes", "none"]

RICH_FROM = 30
"""With fewer dimensions than the clusters that are tried, attributes could only ever favour few."""
MOST_COMMUNITIES = 60
"""The search is for a few large clusters. It does not suit a graph with more communities than this."""
CUT_UP = 1.25
"""Groups are *large* if modularity cuts them into this many times more communities."""
WORTH_DIFFUSING = 0.75
"""From this reliability up, the edges count even without communities, as those of foreign keys."""
PROFILE_SIGNAL = 1.2


class Evidence(NamedTuple):
    """What the engines measured. A field keeps its default if it could not have changed the choice.

    Attributes
    ----------
    edge_support, attribute_support : float
        The nats that the blocks save in describing the edges, and the attributes' own clumps in
        describing the attributes.
    n_spectral : int
        How many groups the graph's spectrum tells from chance.
    beats_rewiring : bool
        For a small graph, whether it is more modular than random ones with its degrees.
    reliability : float
        From 0 to 1, how far the attributes follow the edges.
    n_groups : int
        The number of large groups if it is known, from the user or from the spectrum; otherwise 0.
    blocks_suffice : bool
        Whether modularity's communities add nothing to the blocks, or the blocks leave no doubt.
    blocks_describe_better : bool
        Whether the blocks are no tiles of a map, and describe the edges and the attributes in fewer nats.
    n_dimensions, n_blocks, n_communities : float
        The effective numbers of the attributes' dimensions, and of the largest component's parts.
    profile_signal : float or None
        For link profiles, their leading variance over that of shuffled links.
    """

    edge_support: float = 0.0
    attribute_support: float = 0.0
    n_spectral: int = 0
    beats_rewiring: bool = False
    reliability: float = 0.0
    n_groups: int = 0
    blocks_suffice: bool = False
    blocks_describe_better: bool = False
    n_dimensions: float = 0.0
    n_blocks: float = 0.0
    n_communities: float = 0.0
    profile_signal: float | None = None

    @property
    def edges_tell(self) -> bool:
        return self.edge_support > 0 or self.n_spectral > 1

    @property
    def attributes_follow_communities(self) -> bool:
        return self.edges_tell and self.reliability > 0


def choose(evidence: Evidence) -> ClusterBasis:
    """The engine whose partition becomes the result.

    >>> choose(Evidence()), choose(Evidence(edge_support=900))
    ('none', 'communities')
    >>> choose(Evidence(edge_support=900, reliability=0.8, n_dimensions=100, n_communities=20))
    'search'
    """
    if evidence.profile_signal is not None:
        differ = evidence.profile_signal > PROFILE_SIGNAL or evidence.attribute_support > 0
        return "profiles" if differ else "none"
    attributes_tell_more = evidence.attribute_support > max(evidence.edge_support, 0)
    if attributes_tell_more and not evidence.attributes_follow_communities:
        return "attributes"
    if not evidence.edges_tell and evidence.reliability < WORTH_DIFFUSING:
        return _from_faint_evidence(evidence)
    if evidence.n_groups or not (evidence.edges_tell or evidence.beats_rewiring):
        return "search"
    return _from_communities(evidence)


def _from_communities(evidence: Evidence) -> ClusterBasis:
    """Rich attributes that follow the edges take over from all but small blocks that suffice."""
    are_rich = evidence.reliability > 0 and evidence.n_dimensions > RICH_FROM
    are_small_blocks = evidence.blocks_suffice and CUT_UP * evidence.n_blocks >= evidence.n_communities
    if are_rich and evidence.n_communities <= MOST_COMMUNITIES and not are_small_blocks:
        return "search"
    are_better_and_finer = evidence.blocks_describe_better and evidence.n_blocks > evidence.n_communities
    return "blocks" if evidence.blocks_suffice or are_better_and_finer else "communities"


def _from_faint_evidence(evidence: Evidence) -> ClusterBasis:
    """Communities that only just beat chance yield to attributes that have something to do with the edges."""
    if evidence.reliability and evidence.n_groups:
        return "attributes"
    return "communities" if evidence.beats_rewiring else "none"
