// The map's legend. Any class, and any level of a long list, can be shown alone.

class Legend {
  constructor(onChoice) {
    this.onChoice = onChoice;
    this.list = byId("alone");
    this.list.onchange = () => this.choose(this.levels[this.list.value] ?? null);
  }

  // `colouring` is null while the map is coloured by cluster.
  draw(colouring) {
    this.chosen = null;
    this.buttons = new Map();
    for (const own of colouring?.classes ?? []) this.buttons.set(own, this.makeEntry(own));
    byId("legend").replaceChildren(...this.buttons.values());

    const byLabel = (one, other) => one.label.localeCompare(other.label, "en", { numeric: true });
    this.levels = (colouring?.levels ?? []).toSorted(byLabel);
    const options = this.levels.map((level, place) => {
      return new Option(`${level.label} (${spellCount(level.rows.length)})`, place);
    });
    this.list.replaceChildren(new Option(`any of the ${spellCount(options.length)} values`, -1), ...options);
    this.list.closest("label").hidden = options.length === 0;
  }

  makeEntry(own) {
    const swatch = make("i", "swatch");
    swatch.style.background = own.colour;
    const toggle = () => this.choose(this.chosen === own ? null : own);
    const button = makeButton("", toggle, swatch, own.label, " ", make("small", "", `(${spellCount(own.rows.length)})`));
    button.title = "Show only these";
    button.ariaPressed = false;
    return button;
  }

  // The controls are changed in place, so the one in use keeps the focus.
  choose(chosen) {
    this.chosen = chosen;
    for (const [own, button] of this.buttons) {
      button.ariaPressed = own === chosen;
      button.classList.toggle("faded", chosen !== null && own !== chosen);
    }
    this.list.value = this.levels.indexOf(chosen);
    this.onChoice();
  }
}
