// The results of `keel eval`.

const labels = new Map((data.labels ?? data.classes).map((each) => [each.index, each.label]));
const labelOf = (index) => labels.get(index) ?? String(index);
const capitalized = (text) => (/^m[A-Z]/.test(text) ? text : text[0].toUpperCase() + text.slice(1));
const ratio = (part, all) => (all ? part / all : null);
const precise = (value) => String(Number(value.toPrecision(4)));

function showTable(id, columns, rows, options) {
  const table = new Table(columns, rows, options);
  byId(id).append(table.element);
  byId(id).hidden = rows.length === 0;
  return table;
}

function showSummary() {
  const isPartial = data.shards.length < data.shard_count;
  showHeading("Evaluation", [data.task !== "unknown" && data.task, data.data,
    isPartial && `shards ${data.shards.join(", ")} of ${data.shard_count}`]);
  if (data.top1 !== null) {
    addCard("Top-1", percent(data.top1), "the highest score is the right class");
    addCard("Top-5", percent(data.top5), "one of the highest five is");
  }
  const known = data.metrics.filter((each) => each.value !== null);
  for (const each of known.filter((metric) => metric.meaning)) {
    addCard(capitalized(each.title), percent(each.value), each.meaning);
  }
  if (data.references?.files) {
    addCard("Mean cosine", data.references.mean_cosine.toFixed(6),
      `with the references; at least ${data.references.least_cosine.toFixed(6)}`);
  }
  addCard("Files scored", whole(data.scored), `${whole(data.skipped_count)} skipped`);
  addCard("Median latency", duration(data.latency_ms.p50),
    `min ${duration(data.latency_ms.min)}, p99 ${duration(data.latency_ms.p99)}`);
  byId("nothing").hidden = !data.nothing_to_score;
  showTable("details", [
    { title: "Value", value: (each) => each.value, format: percent, bar: true },
    { title: "Metric", value: (each) => each.title },
  ], known.filter((each) => !each.meaning), { order: 1, ascending: true });
}

function jpegOf(hexadecimal) {
  const bytes = hexadecimal.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)));
  return `data:image/jpeg;base64,${btoa(bytes)}`;
}

function showWorstCases() {
  const cases = byId("worst").querySelector(".cases");
  byId("worst").hidden = data.worst_cases.length === 0;
  cases.classList.toggle("single", data.pictures.every((each) => each.length < 2));
  data.worst_cases.forEach((each, index) => {
    const titles = data.pictures[index].length === 2 ? ["Expected", "Predicted"] : [""];
    const pictures = data.pictures[index].map((picture, side) => html("div", {},
      html("small", {}, titles[side]),
      html("img", { src: jpegOf(picture), alt: `${titles[side]} ${each.file}`.trim() })));
    cases.append(html("figure", {}, html("div", { class: "pictures" }, ...pictures),
      html("figcaption", {}, each.summary, html("small", {}, each.file))));
  });
}

function plotCurves(curves) {
  const [left, top, width, height] = [46, 10, 580, 260];
  const x = (recall) => left + recall * width;
  const y = (precision) => top + (1 - precision) * height;
  const plot = svg("svg", { viewBox: "0 0 640 306", role: "img", "aria-label": "Precision against recall" },
    svg("text", { x: x(0.5), y: y(0) + 32, "text-anchor": "middle" }, "recall"),
    svg("text", { transform: `translate(10 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "precision"));
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    plot.append(
      svg("line", { class: "grid", x1: x(0), x2: x(1), y1: y(share), y2: y(share) }),
      svg("line", { class: "grid", x1: x(share), x2: x(share), y1: y(0), y2: y(1) }),
      svg("text", { x: left - 6, y: y(share) + 4, "text-anchor": "end" }, String(share)),
      svg("text", { x: x(share), y: y(0) + 16, "text-anchor": "middle" }, String(share)));
  }
  const swatch = (index) => `--swatch: var(--${["accent", "simd", "reference"][index]})`;
  curves.forEach(({ precision }, index) => {
    const points = precision.map((value, i) => `${x(i / (precision.length - 1))},${y(value)}`);
    plot.append(svg("polyline", { points: points.join(" "), style: swatch(index) }));
  });
  byId("curve-plot").replaceChildren(plot);
  byId("curve-legend").replaceChildren(
    ...curves.map((curve, index) => html("span", { class: "legend", style: swatch(index) }, curve.title)));
}

function showCurves() {
  byId("curves").hidden = data.curves.length === 0;
  const choice = byId("curve-class");
  choice.append(html("option", {}, "All"), ...data.class_curves.map((each) => html("option", {}, each.title)));
  choice.addEventListener("change", () => {
    const chosen = data.class_curves[choice.selectedIndex - 1];
    plotCurves(chosen ? [{ ...chosen, title: data.curves[0].title }] : data.curves);
  });
  plotCurves(data.curves);
}

// The classes of the most frequent mistakes come first, so that both of a pair are shown.
function classesToShow(most) {
  const weight = (cell) => (cell.class === cell.predicted ? 0 : cell.count);
  const cells = [...data.confusion].sort((a, b) => weight(b) - weight(a));
  const all = [...new Set(cells.flatMap((cell) => [cell.class, cell.predicted]))];
  return { shown: all.slice(0, most).sort((a, b) => a - b), count: all.length };
}

function showConfusion() {
  const { shown, count } = classesToShow(24);
  const counts = new Map();
  const totals = new Map();
  for (const cell of data.confusion) {
    counts.set(`${cell.class} ${cell.predicted}`, cell.count);
    totals.set(cell.class, (totals.get(cell.class) ?? 0) + cell.count);
  }
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  const cell = (is, takenFor) => {
    const amount = counts.get(`${is} ${takenFor}`) ?? 0;
    const share = amount && amount / totals.get(is);
    return html("td", {
      class: is === takenFor ? "right" : "",
      style: `--fill: ${percent(0.6 * Math.sqrt(share))}`,
      title: `${whole(amount)} of ${labelOf(is)} (${percent(share)}) taken for ${labelOf(takenFor)}`,
    }, amount ? compact.format(amount) : "");
  };
  const headings = shown.map((index) => html("th", { scope: "col" }, html("span", {}, labelOf(index))));
  const rows = shown.map((is) => html("tr", {},
    html("th", { scope: "row" }, labelOf(is)), ...shown.map((takenFor) => cell(is, takenFor))));
  const section = byId("confusion");
  section.hidden = count === 0;
  section.querySelector("p").textContent = "A row is the true class, and a column the predicted one."
    + (count > shown.length ? ` These are the ${shown.length} most confused of ${whole(count)} classes.` : "");
  section.append(html("div", { class: "scroll", tabindex: 0 },
    html("table", {}, html("thead", {}, html("tr", {}, html("th"), ...headings)), html("tbody", {}, ...rows))));
}

function showMetricTable({ key, title, unit, columns }) {
  byId(key).querySelector("h2").textContent = title;
  return showTable(key, [
    ...columns.map((column) => (
      { title: capitalized(column.title), value: (each) => each[column.key], format: percent, bar: true })),
    { title: capitalized(unit), value: (each) => each.count, format: whole },
    { title: "Label", value: (each) => each.label },
  ], data[key], { ascending: true });
}

function showClasses() {
  byId("entity_types").hidden = true;
  // The table of classes comes last.
  const table = data.tables.map(showMetricTable).pop() ?? showTable("classes", [
    { title: "Top-1", value: (each) => ratio(each.top1_count, each.count), format: percent, bar: true },
    { title: "Top-5", value: (each) => ratio(each.top5_count, each.count), format: percent, bar: true },
    { title: "Precision", value: (each) => ratio(each.top1_count, each.predicted_count), format: percent },
    { title: "Files", value: (each) => each.count, format: whole },
    { title: "Class", value: (each) => each.index, format: String },
    { title: "Label", value: (each) => each.label },
  ], data.classes.filter((each) => each.count > 0), { ascending: true });
  byId("filter").addEventListener("input", (event) => table.filter(event.target.value));
}

function showPreprocessing() {
  const padded = data.references?.padded_values;
  const steps = [...data.preprocessing, data.decoding,
    padded && `${counted(padded, "value")} at padded positions are not held against the references`].filter(Boolean);
  byId("preprocessing").hidden = steps.length === 0;
  byId("preprocessing").querySelector("ul").append(...steps.map((step) => html("li", {}, step)));
}

showSummary();
showWorstCases();
showCurves();
showConfusion();
showClasses();
showPreprocessing();

showTable("mistakes", [
  { title: "Margin", value: (each) => each.predicted_score - each.class_score, format: precise },
  { title: "Taken for", value: (each) => labelOf(each.predicted) },
  { title: "Its score", value: (each) => each.predicted_score, format: precise },
  { title: "Is", value: (each) => labelOf(each.class) },
  { title: "True class's score", value: (each) => each.class_score, format: precise },
  { title: "File", value: (each) => each.file },
], data.worst_mistakes);

showTable("outputs", [
  { title: "Max error", value: (each) => each.max_abs, format: precise },
  { title: "RMS error", value: (each) => each.rms, format: precise },
  { title: "SNR in dB", value: (each) => each.snr_db, format: precise },
  { title: "Cosine", value: (each) => each.cosine, format: (value) => value.toFixed(6) },
  { title: "Not finite", value: (each) => each.non_finite, format: whole },
  { title: "Output", value: (each) => each.name },
], data.outputs);

showTable("skipped", [
  { title: "File", value: (each) => each.file },
  { title: "Why", value: (each) => each.reason },
], data.skipped, { ascending: true });
