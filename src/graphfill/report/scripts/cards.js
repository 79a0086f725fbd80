// A card for each cluster in view.
const FIRST_CARDS = 12;
const MORE_CARDS = 24;
const STABILITY_WORDS = { good: "stable", fair: "shifts", poor: "unstable" };

class Cards {
  constructor(explorer, names, terms) {
    this.explorer = explorer;
    this.hierarchy = explorer.hierarchy;
    this.names = names;
    this.terms = terms;
    this.holder = byId("cards");
    const shares = this.hierarchy.all.map((cluster) => cluster.observed_share);
    this.someLackAttributes = shares.some((share) => share > 0) && shares.some((share) => share < 1);
    byId("more").onclick = () => {
      const added = this.add(MORE_CARDS);
      added[0].focus();
    };
  }

  draw() {
    this.holder.replaceChildren();
    this.add(FIRST_CARDS);
    this.drawTitle();
  }

  drawTitle() {
    const { opened, level } = this.explorer;
    let title = level === this.hierarchy.resultLevel ? "Clusters" : `Groups of level ${level}`;
    if (opened !== this.hierarchy.root && opened.level < level) title = `Parts of “${opened.name}”`;
    byId("cards-title").replaceChildren(wrappable(title));
  }

  add(count) {
    const { shown } = this.explorer;
    const start = this.holder.children.length;
    const added = shown.slice(start, start + count).map((cluster) => this.makeCard(cluster));
    this.holder.append(...added);
    const left = shown.length - this.holder.children.length;
    byId("more").hidden = left === 0;
    byId("more").textContent = `Show more: ${counted(left, "smaller cluster")}`;
    return added;
  }

  makeCard(cluster) {
    const name = make("h3", "", wrappable(cluster.name));
    const card = make("article", "panel card", this.makeHeader(cluster), name, this.makeFigures(cluster));
    card.tabIndex = -1;
    card.style.setProperty("--colour", this.explorer.colours.get(cluster));
    card.append(...(cluster.types ? this.makeTypeSections(cluster.types) : profileElements(cluster)));

    const nParts = this.hierarchy.partsOf(cluster).length;
    const openText = nParts > 0 ? `Open its ${spellCount(nParts)} parts` : "Show on the map";
    const open = makeButton("link open", () => this.explorer.openAndReveal(cluster), openText);
    const rename = makeButton("link rename", () => this.editName(cluster, name, rename), "Rename");
    card.append(make("footer", "", open, rename));
    return card;
  }

  makeHeader(cluster) {
    const chip = make("span", "chip", cluster.cluster);
    const size = make("b", "", counted(cluster.size, this.terms.node));
    const header = make("header", "", chip, size, make("small", "", percent(cluster.share)));
    if (cluster.grade) {
      const stability = `${STABILITY_WORDS[cluster.grade]} · ${cluster.stability.toFixed(2)}`;
      header.append(make("span", `badge ${cluster.grade}`, stability));
    }
    return header;
  }

  makeFigures(cluster) {
    const figures = make("p", "figures small");
    const add = (figure, text) => figures.append(make("span", "", make("b", "", figure), ` ${text}`));
    if (cluster.edges_inside !== null) add(percent(cluster.edges_inside), `of ${this.terms.edge}s stay inside`);
    if (this.someLackAttributes && !cluster.types) add(percent(cluster.observed_share), "have attributes");
    if (cluster.guessed > 0) add(spellCount(cluster.guessed), "placed by a guess");
    if (cluster.change) figures.append(make("span", "change", cluster.change));
    return figures;
  }

  // The commonest type comes first, and is open.
  makeTypeSections(types) {
    const sections = Object.entries(types).map(([type, profile]) => {
      const size = make("small", "", ` ${counted(profile.size, this.terms.node)}`);
      const summary = make("summary", "", make("b", "", wrappable(type)), size);
      return make("details", "", summary, ...profileElements(profile));
    });
    sections[0].open = true;
    return sections;
  }

  // Enter and Escape give the focus back to the button. Leaving the field in any other way keeps the new name.
  editName(cluster, heading, renameButton) {
    const input = make("input", "");
    input.value = cluster.name;
    input.ariaLabel = `Name of ${this.hierarchy.title(cluster)}`;
    input.onkeydown = (event) => {
      if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
      event.preventDefault();
      if (event.key === "Escape") input.value = cluster.name;
      renameButton.focus();
    };
    input.onblur = () => {
      if (input.value !== cluster.name) this.names.rename(cluster, input.value);
      heading.replaceChildren(wrappable(cluster.name));
    };
    heading.replaceChildren(input);
    input.focus();
    input.select();
  }
}

function profileElements({ activity, attributes, members }) {
  const elements = [];
  if (activity.length > 0) elements.push(make("h4", "activity", "What it does"));
  for (const [column, own] of Map.groupBy(activity, (entry) => entry.column)) {
    elements.push(comparisonTable(`Share of its links, by ${column}`, own.map(activityRow)));
  }

  const measured = attributes.filter((attribute) => attribute.kind !== "word");
  if (measured.length > 0) elements.push(comparisonTable("Set apart by", measured.map(attributeRow)));

  const words = attributes.filter((attribute) => attribute.kind === "word");
  for (const [label, own] of Map.groupBy(words, (word) => word.label)) {
    const heading = make("h4", "", `Telling words in ${label}`);
    if (own[0].ignored) heading.append(ignoredTag());
    const items = own.map((word) => make("li", "", `${word.level} `, make("small", "", percent(word.inside))));
    elements.push(heading, make("ul", "words", ...items));
  }

  if (members.length > 0) {
    const haveNames = members.some((member) => member.name);
    elements.push(make("h4", "", members.length === 1 ? "Typical member" : "Typical members"));
    elements.push(make("ul", haveNames ? "members named" : "members", ...members.map(memberItem)));
  }
  return elements;
}

function comparisonTable(subject, rows) {
  const headings = [make("th", "", wrappable(subject)), make("th", "n", "Here"), make("th", "n", "Elsewhere")];
  return make("table", "", make("tr", "", ...headings), ...rows);
}

function comparisonRow(name, isHigher, here, elsewhere) {
  const arrow = isHigher ? make("span", "arrow up", "▲") : make("span", "arrow", "▼");
  const subject = make("td", "", make("div", "attribute", arrow, name));
  return make("tr", "", subject, make("td", "n", make("b", "", here)), make("td", "n", elsewhere));
}

function activityRow({ item, inside, outside }) {
  return comparisonRow(make("div", "", wrappable(item)), inside > outside, percent(inside), percent(outside));
}

function attributeRow(attribute) {
  const spell = attribute.quartiles ? spellerFor([attribute.inside, attribute.outside]) : percent;
  const name = make("div", "", wrappable(attribute.label));
  if (attribute.level !== null) name.append(wrappable(`: ${attribute.level}`));
  if (attribute.ignored) name.append(" ", ignoredTag());
  if (attribute.quartiles) {
    const [lower, upper] = attribute.quartiles.map(spell);
    name.append(make("small", "middle", `middle half: ${spellRange(lower, upper)}`));
  }
  return comparisonRow(name, attribute.effect > 0, spell(attribute.inside), spell(attribute.outside));
}

function memberItem({ id, name }) {
  if (!name) return make("li", "", id);
  return make("li", "", name, make("small", "", ` id\u00a0${id}`));
}

function ignoredTag() {
  return make("small", "tag", "ignored");
}
