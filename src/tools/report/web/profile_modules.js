// The tree of modules, and the search for a layer. Choosing a row opens it in the graph.

class ModuleTree {
  static MOST_ROWS = 100;  // Under one parent, or of a search.
  static FIRST_ROWS = 24;

  // `modules` is either of the profile's two trees. Its rows open `instanceOf(position)`.
  constructor(modules, instanceOf) {
    Object.assign(this, { modules, instanceOf });
    this.children = modules.map(() => []);
    modules.forEach((module, position) => {
      if (module.parent !== null && module.count > 0) this.children[module.parent].push(position);
    });
    for (const children of this.children) children.sort((a, b) => modules[b].ms - modules[a].ms);
    this.unfolded = new Set();
    this.unfoldSlowest();
  }

  // As many as fit on the first screen.
  unfoldSlowest() {
    const folded = [...this.children[0]].slice(0, ModuleTree.FIRST_ROWS);
    for (let rows = folded.length; folded.length > 0;) {
      folded.sort((a, b) => this.modules[a].ms - this.modules[b].ms);
      const position = folded.pop();
      const children = this.children[position];
      if (rows + children.length > ModuleTree.FIRST_ROWS || this.modules[position].share < 0.05) continue;
      this.unfolded.add(position);
      folded.push(...children);
      rows += children.length;
    }
  }

  unfoldTo(position) {
    for (let { parent } = this.modules[position]; parent; { parent } = this.modules[parent]) this.unfolded.add(parent);
  }

  toggle(position) {
    if (!this.unfolded.delete(position)) this.unfolded.add(position);
    showModules();
    byId("tree").querySelector(`[data-module="${position}"] .fold`).focus();
  }

  rows(parent = 0, indent = 0) {
    const children = this.children[parent];
    const rows = children.slice(0, ModuleTree.MOST_ROWS).flatMap((position) => {
      const { name, ms, repeats } = this.modules[position];
      const isUnfolded = this.unfolded.has(position);
      const fold = this.children[position].length > 0 && html("button", {
        type: "button", class: "link fold", "aria-expanded": isUnfolded, "aria-label": `The parts of ${name}`,
        onclick: () => this.toggle(position),
      }, isUnfolded ? "\u25be" : "\u25b8");
      const row = treeRow(name, ms, () => graph.revealModule(this.instanceOf(position)),
        { indent, fold, repeats: repeats > this.modules[parent].repeats && repeats });
      row.dataset.module = position;
      return [row, ...(isUnfolded ? this.rows(position, indent + 1) : [])];
    });
    return withRemainder(rows, children.length - ModuleTree.MOST_ROWS);
  }
}

function treeRow(name, ms, open, { indent = 0, fold, repeats } = {}) {
  return html("div", { class: "row", style: `--indent: ${indent}; --fill: ${percent(Math.min(shareOf(ms), 1))}` },
    fold || html("span", { class: "fold" }),
    html("button", { type: "button", class: "link name", onclick: open }, clipped(name, 200),
      repeats ? html("span", { class: "repeats" }, ` \u00d7${repeats}`) : ""),
    html("span", { class: "time" }, duration(ms)), html("span", { class: "share" }, percent(shareOf(ms))));
}

const withRemainder = (rows, remainder) =>
  (remainder > 0 ? [...rows, html("p", { class: "quiet" }, `and ${whole(remainder)} faster ones`)] : rows);

// Modules, and the operators whose own names say more than their module's.
const layers = [
  ...data.modules.flatMap(({ path, ms, count }, position) =>
    (position > 0 && count > 0 ? [{ name: path, ms, open: () => graph.revealModule(position) }] : [])),
  ...runningOperators.filter((op) => op.display_name === op.name)
    .map((op) => ({ name: op.name.split(";")[0] || op.type, ms: op.ms, open: () => graph.revealOperator(op) })),
].sort((a, b) => b.ms - a.ms);

// If no name has all the words, a list's name may be another in the file: "h.0" finds "block.0".
function findLayers(query) {
  const having = (text) => {
    const words = text.split(/\s+/).filter(Boolean);
    return layers.filter((layer) => words.every((word) => (layer.key ??= searchable(layer.name)).includes(word)));
  };
  const found = having(searchable(query));
  return found.length > 0 ? found : having(searchable(query).replace(/\w+(?=\.\d)/g, " "));
}

const layerRows = (found) => withRemainder(
  found.slice(0, ModuleTree.MOST_ROWS).map(({ name, ms, open }) => treeRow(name, ms, open)),
  found.length - ModuleTree.MOST_ROWS);

const fullTree = new ModuleTree(data.modules, (position) => position);
const summedTree = new ModuleTree(data.summed_modules, (position) =>
  data.modules.indexOf(slowestOf(data.modules.filter((module) => module.summed === position))));
const shownTree = () => (byId("summed").checked ? summedTree : fullTree);

function showModules() {
  const query = byId("find").value.trim();
  // A model without modules gets its slowest operators.
  const isList = query || shownTree().children[0].length === 0;
  const rows = isList ? layerRows(findLayers(query)) : shownTree().rows();
  byId("tree").replaceChildren(...(rows.length ? rows : [html("p", { class: "quiet" }, "No layer has that name.")]));
}

addEventListener("moduleshown", ({ detail: module }) => {
  if (byId("find").value.trim() || module === 0) return;
  const position = byId("summed").checked ? data.modules[module].summed : module;
  const rowOf = () => byId("tree").querySelector(`[data-module="${position}"]`);
  if (!rowOf()) {
    shownTree().unfoldTo(position);
    showModules();
  }
  byId("tree").querySelector(".current")?.classList.remove("current");
  rowOf()?.classList.add("current");
});
byId("find").addEventListener("input", showModules);
byId("find").addEventListener("keydown", (event) => {
  if (event.key === "Enter") byId("tree").querySelector(".name")?.click();
});
byId("summed").addEventListener("change", showModules);
showModules();
