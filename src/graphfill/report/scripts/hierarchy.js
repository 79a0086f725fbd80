// The tree of clusters. Each is a card of the content, and gains the cluster `above` it and its `parts`.

function largestFirst(one, other) {
  return other.size - one.size || one.cluster - other.cluster;
}

class Hierarchy {
  constructor(results) {
    this.levelCounts = results.levels;
    this.resultLevel = results.level;
    this.root = { level: 0, size: results.n_nodes, parts: [] };
    this.all = [...results.clusters, ...results.other_clusters];
    this.all.sort((one, other) => one.level - other.level || largestFirst(one, other));
    this.byLevel = results.levels.map(() => new Map());
    for (const cluster of this.all) {
      cluster.parts = [];
      cluster.above = this.at(cluster.level - 1, cluster.parent);
      cluster.above.parts.push(cluster);
      this.byLevel[cluster.level - 1].set(cluster.cluster, cluster);
    }
  }

  // Undefined for a cluster that was too small for the page to hold.
  at(level, number) {
    return level === 0 ? this.root : this.byLevel[level - 1].get(number);
  }

  inResult(number) {
    return this.at(this.resultLevel, number);
  }

  descendants(cluster, level) {
    if (cluster.level === level) return [cluster];
    return cluster.parts.flatMap((part) => this.descendants(part, level));
  }

  // The parts at the next level that divides the cluster, or none.
  partsOf(cluster) {
    return cluster.parts.length === 1 ? this.partsOf(cluster.parts[0]) : cluster.parts;
  }

  // The root, then the steps down to this cluster from the result's level, or from the top if it lies above that.
  // A step that holds the same nodes as the next is left out, unless it is a cluster of the result.
  pathTo(cluster) {
    if (cluster === this.root) return [cluster];
    const firstLevel = cluster.level < this.resultLevel ? 1 : this.resultLevel;
    const steps = [cluster];
    for (let above = cluster.above; above.level >= firstLevel; above = above.above) {
      if (above.size > steps[0].size || above.level === this.resultLevel) steps.unshift(above);
    }
    return [this.root, ...steps];
  }

  // Only the result's clusters are called so, since only their numbers are in the output's `cluster` column.
  title(cluster) {
    if (cluster.level === this.resultLevel) return `Cluster ${cluster.cluster}`;
    return `Group ${cluster.cluster} of level ${cluster.level}`;
  }
}
