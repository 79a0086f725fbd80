// The names that the user gives to clusters. The browser keeps them, and they can be downloaded.

class ClusterNames {
  constructor(hierarchy, fingerprint) {
    this.storageKey = `graphfill names ${fingerprint}`;
    this.listeners = [];
    const stored = this.readStored();
    for (const cluster of hierarchy.all) {
      cluster.suggestedName = cluster.name;
      cluster.name = stored[this.keyOf(cluster)] ?? cluster.name;
    }
  }

  keyOf(cluster) {
    return `${cluster.level} ${cluster.cluster}`;
  }

  // An empty name brings back the suggested one.
  rename(cluster, name) {
    cluster.name = name.trim() || cluster.suggestedName;
    const stored = this.readStored();
    stored[this.keyOf(cluster)] = cluster.name;
    this.useStorage((storage) => storage.setItem(this.storageKey, JSON.stringify(stored)));
    for (const listener of this.listeners) listener();
  }

  readStored() {
    const json = this.useStorage((storage) => storage.getItem(this.storageKey));
    return json ? JSON.parse(json) : {};
  }

  // A notebook's frame has no storage, and a browser may refuse it. The page then says so.
  useStorage(action) {
    try {
      return action(localStorage);
    } catch {
      byId("names-note").textContent = "New names last only while this page is open, so download them.";
      return null;
    }
  }
}

// One row for each value of the output's `cluster` column.
function downloadNames(hierarchy) {
  const clusters = hierarchy.descendants(hierarchy.root, hierarchy.resultLevel);
  clusters.sort((one, other) => one.cluster - other.cluster);
  downloadTable("names.csv", ["cluster", "name", "size"], clusters);
}

function downloadLevels(hierarchy) {
  downloadTable("levels.csv", ["level", "cluster", "parent", "name", "size"], hierarchy.all);
}

function downloadProfiles(hierarchy) {
  const records = [];
  for (const { level, cluster, name, size, activity, attributes } of hierarchy.all) {
    const described = [...activity.map(activityRecord), ...attributes.map(attributeRecord)];
    if (described.length === 0) records.push({ level, cluster, name, size });
    for (const record of described) records.push({ level, cluster, name, size, ...record });
  }
  const ofCluster = ["level", "cluster", "name", "size"];
  const ofAttribute = ["node_type", "column", "value", "ignored"];
  const figures = ["measure", "inside", "outside", "lower_quartile", "upper_quartile"];
  downloadTable("profiles.csv", [...ofCluster, ...ofAttribute, ...figures], records);
}

function activityRecord({ column, item, inside, outside }) {
  return { column, value: item, measure: "share of links", inside, outside };
}

function attributeRecord(attribute) {
  const [lowerQuartile, upperQuartile] = attribute.quartiles ?? [];
  return {
    node_type: attribute.node_type,
    column: attribute.column,
    value: attribute.level,
    ignored: attribute.ignored,
    measure: attribute.quartiles ? "median" : "share",
    inside: attribute.inside,
    outside: attribute.outside,
    lower_quartile: lowerQuartile,
    upper_quartile: upperQuartile,
  };
}
