// The part of the hierarchy that is in view, and the controls that change it.
// Each view is an entry in the browser's history, so Back undoes a step and a reload stays in place.

class Explorer {
  // The view is the clusters of `level` inside the `opened` one. A `range` narrows a long list of them to a run.
  // Those are `shown`, largest first, and have `colours`.
  constructor(hierarchy, palette) {
    this.hierarchy = hierarchy;
    this.palette = palette;
    this.listeners = [() => this.drawPath(), () => this.drawLevels()];
    byId("level").onchange = (event) => this.go(this.opened, Number(event.target.value));
    addEventListener("popstate", () => this.followHistory());
  }

  start() {
    this.view = this.viewOf(this.hierarchy.root, this.hierarchy.resultLevel);
    this.followHistory();
  }

  open(cluster) {
    if (cluster === this.hierarchy.root) {
      this.go(cluster, this.hierarchy.resultLevel);
      return;
    }
    const parts = this.hierarchy.partsOf(cluster);
    this.go(cluster, parts.length > 0 ? parts[0].level : cluster.level);
  }

  // For a control outside the explorer.
  openAndReveal(cluster) {
    this.open(cluster);
    byId("explore").scrollIntoView();
    this.focusFirstTile();
  }

  go(opened, level, range = null) {
    const view = this.viewOf(opened, level, range);
    if (JSON.stringify(view) === JSON.stringify(this.view)) return;
    history.pushState(view, "");
    this.show(view);
  }

  viewOf(opened, level, range = null) {
    return { openedLevel: opened.level, openedNumber: opened.cluster, level, range };
  }

  // The first entry has no view, nor has one that a link to a section made. The file may also have been replaced.
  followHistory() {
    const view = history.state;
    if (view && view.level <= this.hierarchy.levelCounts.length && this.openedIn(view)) {
      this.show(view);
    } else {
      history.replaceState(this.view, "");
      this.show(this.view);
    }
  }

  openedIn(view) {
    return this.hierarchy.at(view.openedLevel, view.openedNumber);
  }

  show(view) {
    this.view = view;
    this.opened = this.openedIn(view);
    this.level = view.level;
    this.range = view.range;
    this.shown = this.hierarchy.descendants(this.opened, this.level).sort(largestFirst);
    if (this.range) this.shown = this.shown.slice(this.range.start, this.range.end);
    this.colours = new Map(this.shown.map((cluster, place) => [cluster, this.colourOf(cluster, place)]));

    const focused = document.activeElement;
    hideTooltip();
    for (const listener of this.listeners) listener();
    if (!focused.isConnected) this.focusFirstTile();
  }

  // The parts of an opened cluster take the palette's first colours, which are the most distinct.
  colourOf(cluster, place) {
    const keepsOwnColour = this.opened === this.hierarchy.root || this.level === this.hierarchy.resultLevel;
    return keepsOwnColour || cluster === this.opened ? cluster.colour : this.palette[place % this.palette.length];
  }

  showsEveryNode() {
    return this.opened === this.hierarchy.root && !this.range;
  }

  focusFirstTile() {
    byId("treemap").querySelector("button")?.focus({ preventScroll: true });
  }

  drawPath() {
    const steps = this.hierarchy.pathTo(this.opened).map((cluster) => {
      const isRoot = cluster === this.hierarchy.root;
      const label = isRoot ? "All clusters" : `${this.hierarchy.title(cluster)}: ${cluster.name}`;
      return makeButton("link", () => this.open(cluster), wrappable(label));
    });
    if (this.range) {
      const last = this.range.start + this.shown.length;
      steps.push(make("span", "", `ranks ${spellCount(this.range.start + 1)} to ${spellCount(last)} by size`));
    }
    byId("path").replaceChildren(...steps.map((step) => make("li", "", step)));
  }

  drawLevels() {
    const { hierarchy, opened } = this;
    const options = [];
    for (let level = Math.max(1, opened.level); level <= hierarchy.levelCounts.length; level++) {
      let count = hierarchy.levelCounts[level - 1];
      if (opened !== hierarchy.root) count = hierarchy.descendants(opened, level).length;
      const contents = level === hierarchy.resultLevel ? `${counted(count, "cluster")} (result)` : counted(count, "group");
      options.push(new Option(`${level}: ${contents}`, level));
    }
    byId("level").replaceChildren(...options);
    byId("level").value = this.level;
  }
}
