// Find a node or a cluster by its id or name. The box is a combobox, and its answer stays beside it.
const MOST_MATCHES = 8;

class Finder {
  constructor(explorer, nodeMap, terms) {
    this.explorer = explorer;
    this.hierarchy = explorer.hierarchy;
    this.nodeMap = nodeMap;
    this.terms = terms;
    this.box = byId("find");
    this.matches = [];
    this.found = null;
    this.note = "";

    this.box.oninput = () => this.search();
    this.box.onkeydown = (event) => this.handleKey(event);
    this.box.onblur = () => this.setListOpen(false);
    // A click on the list must not take the focus from the box.
    byId("dropdown").onmousedown = (event) => event.preventDefault();
  }

  // The nodes that the page holds: the map's points, which have a `row`, and the cards' typical members.
  listNodes() {
    const { points } = this.nodeMap;
    const nodes = new Map();
    for (const cluster of this.hierarchy.all) {
      const profiles = cluster.types ?? { "": cluster };
      for (const [type, profile] of Object.entries(profiles)) {
        for (const member of profile.members) nodes.set(nodeTitle(type, member.id), member);
      }
    }
    for (const row of this.nodeMap.allRows) {
      nodes.set(nodeTitle(points.type[row], points.id[row]), {
        id: points.id[row],
        name: points.name[row],
        cluster: points.group[row],
        confidence: points.confidence[row],
        guessed: points.guessed[row],
        row,
      });
    }
    return [...nodes].map(([title, node]) => {
      return { title, name: node.name, keys: [node.id, node.name, title].map(folded), node };
    });
  }

  listClusters() {
    return this.hierarchy.all.map((cluster) => {
      const title = this.hierarchy.title(cluster);
      return { title, name: cluster.name, keys: [title, cluster.name].map(folded), cluster };
    });
  }

  namesChanged() {
    this.clusterEntries = null;
    this.drawAnswer();
  }

  search() {
    this.nodeEntries ??= this.listNodes();
    this.clusterEntries ??= this.listClusters();
    const entries = [...this.nodeEntries, ...this.clusterEntries];
    const wanted = folded(this.box.value.trim());
    const matching = (test) => entries.filter((entry) => entry.keys.some(test));
    const exact = matching((key) => key === wanted);
    const starting = matching((key) => key.startsWith(wanted));
    const containing = matching((key) => key.includes(wanted));
    this.matches = [...new Set([...exact, ...starting, ...containing])].slice(0, MOST_MATCHES);

    const notes = [];
    if (this.matches.length === 0) notes.push("Nothing on this page matches.");
    const nNodes = this.hierarchy.root.size;
    if (exact.length === 0 && this.nodeEntries.length < nNodes) {
      const held = `${spellCount(this.nodeEntries.length)} of the ${counted(nNodes, this.terms.node)}`;
      notes.push(`The page holds a sample: ${held}. The output has them all.`);
    }
    this.note = notes.join(" ");
    this.drawMatches();
    this.setListOpen(wanted !== "");
  }

  drawMatches() {
    const options = this.matches.map((match, place) => {
      const option = make("li", "", make("b", "", match.title), ` ${match.name}`);
      option.id = `match-${place}`;
      option.role = "option";
      option.onclick = () => this.choose(match);
      return option;
    });
    byId("matches").replaceChildren(...options);
    byId("match-note").textContent = this.note;
    this.highlight(0);
  }

  highlight(place) {
    this.highlighted = place;
    for (const option of byId("matches").children) option.ariaSelected = option.id === `match-${place}`;
    this.box.setAttribute("aria-activedescendant", `match-${place}`);
  }

  setListOpen(isOpen) {
    byId("dropdown").hidden = !isOpen;
    this.box.ariaExpanded = isOpen;
  }

  handleKey(event) {
    if (!["ArrowDown", "ArrowUp", "Enter", "Escape"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    if (event.key === "Escape") this.setListOpen(false);
    else if (byId("dropdown").hidden) this.search();
    else if (event.key === "Enter") this.choose(this.matches[this.highlighted]);
    else if (event.key === "ArrowUp") this.highlight(Math.max(this.highlighted - 1, 0));
    else this.highlight(Math.min(this.highlighted + 1, this.matches.length - 1));
  }

  // `match` is undefined if nothing matched.
  choose(match) {
    this.setListOpen(false);
    this.found = match;
    this.foundNote = match?.cluster ? "" : this.note;
    const row = match?.node?.row;
    if (match?.cluster) this.explorer.open(match.cluster);
    if (row !== undefined && !this.nodeMap.isInView(row)) this.explorer.open(this.hierarchy.root);
    this.nodeMap.markFound(row);
    this.drawAnswer();
  }

  drawAnswer() {
    const lines = [];
    if (this.found?.node) lines.push(this.nodeAnswer(this.found));
    if (this.found?.cluster) lines.push(this.clusterAnswer(this.found.cluster));
    if (this.foundNote) lines.push(make("p", "small", this.foundNote));
    byId("answer").replaceChildren(...lines);
  }

  // Always of the result, whatever level is in view.
  nodeAnswer({ title, name, node }) {
    const answer = make("p", "", make("b", "", name ? `${name} (${title})` : title), " is in ");
    const cluster = this.hierarchy.inResult(node.cluster);
    if (cluster) {
      const open = () => this.explorer.open(cluster);
      answer.append(makeButton("link", open, `cluster ${node.cluster}`), ", “", wrappable(cluster.name), "”");
    } else {
      answer.append(`cluster ${node.cluster}`);
    }
    answer.append(`. Confidence: ${spellConfidence(node.confidence)}.`);
    if (node.guessed) answer.append(" That is a guess, as it has no evidence.");
    return answer;
  }

  clusterAnswer(cluster) {
    const title = make("b", "", this.hierarchy.title(cluster));
    return make("p", "", title, ", “", wrappable(cluster.name), `”, has ${counted(cluster.size, this.terms.node)}.`);
  }
}

// Without case or accents.
function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}
