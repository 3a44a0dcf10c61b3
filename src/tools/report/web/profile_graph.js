// Draws one scope of the model, and describes the part that is selected.

const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}\u2026` : text);
const clippedAtStart = (text, most) => (text.length > most ? `\u2026${text.slice(1 - most)}` : text);
const timeAndShare = (ms) => `${duration(ms)} \u00b7 ${percent(shareOf(ms))}`;
const stepsOf = (scope) => new Set(scope.operators.map((op) => op.step));

// [[name, ms], ...], the slowest first.
const timeBy = (operators, nameOf) => [...Map.groupBy(operators, nameOf)]
  .map(([name, members]) => [name, sumOf(members)]).sort((a, b) => b[1] - a[1]);

// Layout takes time for each rank that an edge crosses, so the longest go if there are too many.
function affordableEdges(edges) {
  const MOST_RANKS_CROSSED = 500;
  const span = ({ from, to }) => Math.abs(to - from);
  let crossed = 0;
  return edges.toSorted((a, b) => span(a) - span(b)).filter((edge) => (crossed += span(edge)) <= MOST_RANKS_CROSSED);
}

// Through the ends, with the corners between them rounded.
function smoothPath(points) {
  const at = ({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`;
  const between = (a, b) => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });
  const bends = points.slice(1, -1).map((point, i) =>
    `L${at(between(points[i], point))} Q${at(point)} ${at(between(point, points[i + 2]))}`);
  return `M${at(points[0])} ${bends.join(" ")} L${at(points.at(-1))}`;
}

function describeScope(scope) {
  const lines = (texts) => texts.map((text) => html("dd", {}, text));
  const entry = (title, texts) => (texts.length ? [html("dt", {}, title), ...lines(texts)] : []);
  const firstFew = (texts, most) =>
    (texts.length > most ? [...texts.slice(0, most), `and ${whole(texts.length - most)} more`] : texts);
  const times = (nameOf) =>
    firstFew(timeBy(scope.operators, nameOf).map(([name, ms]) => `${duration(ms)} ${name}`), 8);
  const { step } = scope;
  const main = step && slowestOf(scope.operators);
  const title = step ? main.display_name : (scope.isRun && scope.label) || data.modules[scope.module].path || "The model";
  const entries = step ? [
    ...entry("Kernel", [`${step.kernel} (${step.backend})`, step.reason]),
    ...entry(step.operators.length > 1 ? `One step of ${duration(step.ms)} fuses` : "Operator",
      firstFew(step.operators.map((op) => `${op.type} ${operatorId(op)}`), 12)),
    ...entry("Reads", firstFew(step.inputs, 8)),
    ...entry("Writes", firstFew(step.outputs, 8)),
    ...entry("Speed", [
      step.gflops > 0 && `${digits(step.gflops)} GFLOP/s`,
      step.gbps > 0 && `${digits(step.gbps)} GB/s`,
      step.roofline_share > 0 && `${percent(step.roofline_share)} of the roof`,
      step.executions > 1 && `${whole(step.executions)} executions`,
    ].filter(Boolean)),
  ] : [
    ...entry("Holds", [`${counted(scope.operators.length, "operator")} in ${counted(stepsOf(scope).size, "step")}`]),
    ...entry("By type", times((op) => op.type)),
    ...entry("By kernel", times((op) => `${op.step.kernel} (${op.step.backend})`)),
  ];
  const fileName = step && main.name !== main.display_name
    ? html("details", {}, html("summary", {}, "Name in the file"), main.name) : "";
  byId("selection").replaceChildren(html("h2", {}, clipped(title, 300)), html("p", {}, timeAndShare(scope.ms)),
    html("dl", {}, ...entries), fileName);
}

class Graph {
  static WIDTH = 204;
  static HEIGHT = 58;
  static OUTSIDE_HEIGHT = 24;

  constructor() {
    this.root = new Scope(runningOperators, null);
    this.nodes = new Map();
    // A scope that holds nearly all the time says nothing, so start inside it.
    let scope = this.root;
    for (let part; (part = scope.parts.find((each) => !each.step && each.ms > 0.85 * scope.ms));) scope = part;
    this.open(scope);
  }

  // Opens scopes towards the operator, until `isFarEnough` of one or the operator's step.
  reveal(op, isFarEnough) {
    let scope = this.root;
    while (!isFarEnough(scope)) {
      const part = scope.partWith(op);
      if (part.step) return this.open(scope, part);
      scope = part;
    }
    return this.open(scope);
  }

  revealOperator(op) {
    if (op.step) this.reveal(op, () => false);
    else this.revealModule(op.module);
  }

  revealModule(module) {
    const isWithin = (inner) => commonModule([{ module }, { module: inner }]) === module;
    const operators = runningOperators.filter((op) => isWithin(op.module));
    if (operators.length) this.reveal(slowestOf(operators), (scope) => isWithin(scope.module));
  }

  open(scope, selected) {
    const hadFocus = byId("graph-pane").contains(document.activeElement);
    this.scope = scope;
    this.drawTrail();
    this.draw();
    byId("graph").scrollTo((byId("graph").scrollWidth - byId("graph").clientWidth) / 2, 0);
    this.select(selected ?? scope);
    if (selected) this.centre(this.nodes.get(selected));
    if (hadFocus) byId("graph").focus({ preventScroll: true });
  }

  select(selected) {
    for (const [part, node] of this.nodes) {
      node.classList.toggle("selected", part === selected);
      node.classList.toggle("fused-with", part !== selected && Boolean(selected.step) && stepsOf(part).has(selected.step));
    }
    describeScope(selected);
    dispatchEvent(new CustomEvent("moduleshown", { detail: selected.module }));
  }

  centre(node) {
    const [box, view] = [node, byId("graph")].map((element) => element.getBoundingClientRect());
    byId("graph").scrollBy(box.x + box.width / 2 - view.x - view.width / 2,
      box.y + box.height / 2 - view.y - view.height / 2);
  }

  drawTrail() {
    const trail = [html("span", { "aria-current": "location" }, this.scope.label)];
    for (let scope = this.scope.parent; scope; scope = scope.parent) {
      const target = scope;
      trail.unshift(html("button", { type: "button", class: "link", onclick: () => this.open(target) }, scope.label),
        " \u203a ");
    }
    byId("trail").replaceChildren(...trail);
  }

  draw() {
    const { parts } = this.scope;
    const { edges, before, after } = this.scope.connections();
    const slowest = parts.length ? slowestOf(parts).ms : 0;
    this.nodes = new Map(parts.map((part) => [part, this.partNode(part, part.ms / (slowest || 1))]));
    const elements = new Map([...this.nodes.values()].entries());
    if (before.length) elements.set(-1, this.outsideNode("from", before));
    if (after.length) elements.set(parts.length, this.outsideNode("to", after));

    const layout = new dagre.graphlib.Graph();
    layout.setGraph({ nodesep: 18, edgesep: 12, ranksep: 26, marginx: 14, marginy: 14 });
    for (const position of elements.keys()) {
      layout.setNode(position, { width: Graph.WIDTH, height: position in parts ? Graph.HEIGHT : Graph.OUTSIDE_HEIGHT });
    }
    const drawn = affordableEdges(edges);
    for (const { from, to } of drawn) layout.setEdge(from, to, {});
    if (parts.length) dagre.layout(layout);

    for (const [position, element] of elements) {
      const { x, y, width, height } = layout.node(position);
      element.setAttribute("transform", `translate(${x - width / 2} ${y - height / 2})`);
    }
    const lines = drawn.map(({ from, to }) => svg("path", {
      class: hasConnections ? "edge" : "edge order", "marker-end": "url(#arrow)",
      d: smoothPath(layout.edge(from, to).points),
    }));
    this.show(layout, [...lines, ...elements.values()]);
    this.drawLegend(edges.length - drawn.length);
  }

  show(layout, shapes) {
    // Edges may bend outside the size that the layout gives.
    const xs = layout.edges().flatMap((edge) => layout.edge(edge).points.map((point) => point.x));
    const left = Math.min(0, ...xs.map((x) => x - 8));
    const width = Math.max(layout.graph().width ?? 1, ...xs.map((x) => x + 8)) - left;
    const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
      svg("path", { d: "M0,0 L8,4 L0,8 z" }));
    // A wide graph shrinks while its text stays readable, and then scrolls.
    byId("graph").replaceChildren(svg("svg", {
      viewBox: `${left} 0 ${width} ${layout.graph().height ?? 1}`, role: "group", "aria-label": "The parts of this scope",
      style: `max-width: ${width}px; min-width: ${0.7 * width}px`,
    }, arrow, ...shapes));
  }

  drawLegend(omittedEdges) {
    const backends = timeBy(this.scope.operators, (op) => op.step.backend).map(([backend]) =>
      html("span", { class: "legend", style: `--swatch: ${colourOf(backend)}` }, backend));
    byId("graph-legend").replaceChildren(...backends, [
      "Orange is slow. A stack opens.",
      !hasConnections && "This profile has no connections, so arrows give only the order.",
      omittedEdges > 0 && `${counted(omittedEdges, "long connection")} left out.`,
    ].filter(Boolean).join(" "));
  }

  button(kind, label, activate, ...shapes) {
    const onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      activate();
    };
    return svg("g", { class: `node ${kind}`, role: "button", tabindex: 0, "aria-label": label, onclick: activate, onkeydown },
      svg("title", {}, label), ...shapes);
  }

  partNode(part, heat) {
    const { step, label } = part;
    const box = (offset) => svg("rect", { class: "box", x: offset, y: offset, width: Graph.WIDTH, height: Graph.HEIGHT, rx: 6 });
    const text = (y, content, attributes) => svg("text", { x: 12, y, ...attributes }, content);
    const fusion = step?.operators.length > 1 ? `${step.operators.length} fused` : "";
    const node = this.button(step ? "step" : "scope", label, () => (step ? this.select(part) : this.open(part)),
      ...(step ? [box(0)] : [box(4), box(0)]), ...this.backendStripe(part),
      text(18, part.module === this.scope.module ? clipped(label, 22) : clippedAtStart(label, 24), { class: "title" }),
      text(34, timeAndShare(part.ms)),
      text(34, fusion, { x: Graph.WIDTH - 8, "text-anchor": "end" }),
      text(49, clipped(step ? `${step.kernel} ${step.outputs[0]?.replace(/^\w+/, "") ?? ""}`
        : `${counted(part.operators.length, "operator")}, ${counted(stepsOf(part).size, "step")}`, 31)));
    node.style.setProperty("--heat", percent(0.62 * heat));
    return node;
  }

  // Along the left edge, each backend by its share of the time.
  backendStripe(part) {
    let y = 5;
    return timeBy(part.operators, (op) => op.step.backend).map(([backend, ms]) => {
      const height = (Graph.HEIGHT - 10) * (part.ms ? ms / part.ms : 0);
      y += height;
      return svg("rect", { x: 3, y: y - height, width: 4, height, style: `fill: ${colourOf(backend)}` });
    });
  }

  // It stands for the operators next to this scope, and leads to the nearest.
  outsideNode(word, operators) {
    const ordered = operators.toSorted((a, b) => a.index - b.index);
    const nearest = word === "from" ? ordered.at(-1) : ordered[0];
    const others = new Set(operators.map((op) => op.display_name)).size - 1;
    const suffix = others ? ` +${others}` : "";
    const name = nearest.display_name.split(";")[0];
    return this.button("outside", `${word} ${name}${suffix}`, () => this.revealOperator(nearest),
      svg("rect", { class: "box", width: Graph.WIDTH, height: Graph.OUTSIDE_HEIGHT, rx: 12 }),
      svg("text", { x: Graph.WIDTH / 2, y: 16, "text-anchor": "middle" },
        `${word} ${clippedAtStart(name, 26 - suffix.length)}${suffix}`));
  }
}

const graph = new Graph();
