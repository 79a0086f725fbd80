// A card for each cluster in view.
const [FIRST_CARDS, MORE_CARDS, OPEN_TYPES] = [9, 24, 1];
const STABILITY = { good: "stable", fair: "shifts", poor: "unstable" };

function attributeRow(x) {
  const spelt = x.quartiles ? speller([x.inside, x.outside]) : percent;
  const arrow = make("span", `arrow ${x.effect > 0 ? "up" : "down"}`, x.effect > 0 ? "▲" : "▼");
  const middle = x.quartiles && make("small", "middle", `middle half: ${[...new Set(x.quartiles.map(spelt))].join(" to ")}`);
  const name = make("span", "", ...wrapped(x.label), x.level !== null && `: ${x.level}`, x.ignored && make("small", "tag", "ignored"), middle);
  const cells = [["", make("div", "named", arrow, name)], ["n", make("b", "", spelt(x.inside))], ["n", spelt(x.outside)]];
  return make("tr", "", ...cells.map((cell) => make("td", ...cell)));
}

function profileParts({ attributes, members }) {
  const rows = attributes.filter((x) => x.kind !== "word").map(attributeRow);
  const heading = make("tr", "", make("th", "", "Set apart by"), make("th", "n", "Here"), make("th", "n", "Elsewhere"));
  const words = [...Map.groupBy(attributes.filter((x) => x.kind === "word"), (x) => x.label)].flatMap(([label, own]) => [
    make("h4", "", `Telling words in ${label}`, own[0].ignored && make("small", "tag", "ignored")),
    make("ul", "words", ...own.map((x) => make("li", "", `${x.level} `, make("small", "", percent(x.inside))))),
  ]);
  const member = ({ id, name }) => make("li", "", name || id, name && make("small", "", ` id\u00a0${id}`));
  return [
    rows.length > 0 && make("table", "", heading, ...rows),
    ...words,
    members.length > 0 && make("h4", "", members.length === 1 ? "Typical member" : "Typical members"),
    make("ul", members.some((x) => x.name) ? "members listed" : "members", ...members.map(member)),
  ];
}

function nameEditor(tree, cluster) {
  const name = make("h3", "", ...wrapped(cluster.name));
  const rename = button("link", () => {
    const input = Object.assign(make("input", ""), { value: cluster.name, ariaLabel: `Name of ${tree.title(cluster)}` });
    input.onkeydown = ({ key }) => {
      if (key === "Escape") input.value = cluster.name;
      if (key === "Escape" || key === "Enter") input.blur();
    };
    input.onblur = () => {
      tree.rename(cluster, input.value);
      name.replaceChildren(...wrapped(cluster.name));
      drawTreemap(tree);
    };
    name.replaceChildren(input);
    input.focus();
    input.select();
  }, "Rename");
  return [name, rename];
}

function card(tree, cluster) {
  const [chip, parts] = [make("span", "chip", cluster.cluster), tree.partsOf(cluster).length];
  const [name, rename] = nameEditor(tree, cluster);
  const size = make("span", "", make("b", "", counted(cluster.size, "node")), make("small", "", ` ${percent(cluster.share)}`));
  const badge = cluster.grade && make("span", `badge ${cluster.grade}`, `${STABILITY[cluster.grade]} · ${cluster.stability.toFixed(2)}`);
  const figures = [[cluster.edges_inside, "of edges stay inside"], [tree.someLack && !cluster.types ? cluster.observed_share : null, "have attributes"]]
    .filter(([share]) => share !== null)
    .map(([share, text]) => make("span", "", make("b", "", percent(share)), ` ${text}`));
  const ofType = ([type, own], place) => {
    const title = make("summary", "", make("b", "", type), make("small", "", ` ${counted(own.size, "node")}`));
    return Object.assign(make("details", "", title, ...profileParts(own)), { open: place < OPEN_TYPES });
  };
  const body = cluster.types ? Object.entries(cluster.types).map(ofType) : profileParts(cluster);
  const opener = button("link", () => openCluster(tree, cluster), parts ? `Open its ${parts.toLocaleString("en")} parts` : "Show on the map");
  const element = make("article", "panel card", make("header", "", chip, size, badge), name, make("p", "figures small", ...figures), ...body, make("footer", "", opener, rename));
  chip.style.background = element.style.borderTopColor = tree.colours.get(cluster);
  return element;
}

function drawCards(tree) {
  const [holder, more] = [byId("cards"), byId("more")];
  const add = (count) => {
    const start = holder.children.length;
    holder.append(...tree.shown.slice(start, start + count).map((cluster) => card(tree, cluster)));
    const left = tree.shown.length - holder.children.length;
    Object.assign(more, { hidden: !left, textContent: `Show more: ${counted(left, "smaller cluster")}`, onclick: () => add(MORE_CARDS) });
  };
  holder.replaceChildren();
  add(tree.shown.length > FIRST_CARDS + 3 ? FIRST_CARDS : FIRST_CARDS + 3);
  const inside = tree.focus.level > 0 && tree.focus.level < tree.level;
  byId("cards-title").textContent = inside ? `Parts of “${tree.focus.name}”` : "Clusters";
}
