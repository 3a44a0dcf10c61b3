// The summary, the findings and the table of a profile.

const BACKENDS = ["xnnpack", "simd", "jit", "reference", "custom", "control"];
const colourOf = (backend) => `var(--${BACKENDS.includes(backend) ? backend : "control"})`;
const operatorId = (op) => (op.subgraph ? `${op.subgraph}:${op.index}` : `${op.index}`);
for (const group of data.step_groups) {
  for (const index of group.steps) data.steps[index].types = group.operator_types;
}
const typesOf = (step) => step.types;
const firstStep = (group) => data.steps[group.steps[0]];
const shareOf = (ms) => ms / (data.total_ms || 1);
const sumOf = (items) => items.reduce((sum, each) => sum + each.ms, 0);
const slowestOf = (items) => items.reduce((a, b) => (b.ms > a.ms ? b : a));

// Steps and operators point at each other. An operator that took no step has no `step`.
const operatorsById = new Map(data.operators.map((op) => [operatorId(op), op]));
for (const op of data.operators) op.step = undefined;
for (const step of data.steps) {
  step.operators = step.operators.map((op) => operatorsById.get(operatorId(op)));
  for (const op of step.operators) if (!op.step || step.ms > op.step.ms) op.step = step;
}

const mainOperator = (step) => (step.operators.length ? slowestOf(step.operators) : undefined);
// The slowest operator's name first, and no name twice.
const namesOf = (step) =>
  [...new Set([mainOperator(step), ...step.operators].map((op) => op?.display_name))].join(", ");

// A file lacks the names of PyTorch's lists, so "stages.2" must find "stage.2". An index is whole:
// "layer.1" does not find "layer.10".
const searchable = (text) =>
  text.toLowerCase().replaceAll("/", ".").replace(/s(?=\.\d)/g, "").replace(/(\.\d+)(?![\w.])/g, "$1.");

function showInGraph(op) {
  if (!op) return;
  graph.revealOperator(op);
  byId("model").scrollIntoView({ block: "nearest" });
}

function showSummary() {
  const { latency_ms: latency, roofline, memory, device } = data;
  showHeading("Profile", [device?.name, device?.cpu ?? roofline?.cpu, device && `${device.architecture} ${device.system}`,
    counted(data.threads, "thread"), data.settings, data.precision !== "full" && data.precision,
    counted(data.runs, "run"), `Keel ${data.keel_version}`]);
  byId("warnings").append(...data.warnings.map((text) => html("p", {}, text)));
  addCard("One run", duration(data.total_ms),
    `${data.was_busy ? "on a CPU; with waiting, " : ""}min ${duration(latency.min)}, p90 ${duration(latency.p90)}`);
  const fates = ["run", "fused", "folded", "removed"]
    .map((fate) => [data.operators.filter((op) => op.fate === fate).length, fate])
    .filter(([count]) => count > 0)
    .map(([count, fate]) => `${whole(count)} ${fate}`);
  addCard(counted(data.operators.length, "operator"), counted(data.steps.length, "step"), fates.join(", "));
  if (data.gflops !== null) {
    addCard("Arithmetic", `${digits(data.gflops)} GFLOP/s`, roofline
      ? `peak ${digits(roofline.peak_gflops)} in float, ${digits(roofline.peak_int8_gops)} in int8` : "");
  }
  addCard("Workspace", size(memory.workspace_bytes), `and ${size(memory.weight_bytes)} of weights`);
}

const TIME_COLUMNS = [
  { title: "Time", value: (row) => row.ms, format: duration },
  { title: "Share", value: (row) => shareOf(row.ms), format: percent, bar: true },
];

const RATE_COLUMNS = [
  { title: "GFLOP/s", value: (row) => row.gflops, format: digits },
  { title: "GB/s", value: (row) => row.gbps, format: digits },
  { title: "Of roof", value: (row) => row.roofline_share, format: percent },
];

const kernelColumns = (stepOf) => [
  { title: "Backend", value: (row) => stepOf(row).backend },
  { title: "Kernel", value: (row) => stepOf(row).kernel },
  { title: "Output", value: (row) => stepOf(row).outputs.join(" ") },
];

const groupColumns = (title) => [
  ...TIME_COLUMNS,
  { title: "Operators", value: (group) => group.count, format: whole },
  { title, value: (group) => group.name },
];

const STEP_COLUMNS = [
  ...TIME_COLUMNS,
  { title: "Min", value: (step) => step.latency_ms.min, format: duration },
  { title: "p90", value: (step) => step.latency_ms.p90, format: duration },
  { title: "Start", value: (step) => step.start_ms, format: duration },
  { title: "Operators", value: typesOf },
  ...kernelColumns((step) => step),
  { title: "Inputs", value: (step) => step.inputs.join(" ") },
  { title: "FLOPs", value: (step) => step.flops, format: whole },
  { title: "Bytes", value: (step) => step.bytes, format: size },
  ...RATE_COLUMNS,
  { title: "Names", value: namesOf, open: (step) => showInGraph(mainOperator(step)) },
];

const VIEWS = {
  "Kinds of step": [[
    ...TIME_COLUMNS,
    { title: "Steps", value: (group) => group.steps.length, format: whole },
    { title: "Operators", value: (group) => group.operator_types },
    ...kernelColumns(firstStep),
    ...RATE_COLUMNS,
    {
      title: "Names",
      value: (group) => group.steps.map((i) => namesOf(data.steps[i])).join(", "),
      open: (group) => showInGraph(mainOperator(firstStep(group))),
    },
  ], data.step_groups],
  Steps: [STEP_COLUMNS, data.steps],
  Operators: [[
    ...TIME_COLUMNS,
    { title: "Subgraph", value: (op) => op.subgraph, format: String },
    { title: "Index", value: (op) => op.index, format: String },
    { title: "Type", value: (op) => op.type },
    { title: "Fate", value: (op) => op.fate },
    { title: "Name", value: (op) => op.display_name, open: showInGraph },
  ], data.operators],
  Types: [groupColumns("Type"), data.by_type],
  Scopes: [groupColumns("Scope"), data.by_scope],
};

data.findings.forEach((finding, index) => {
  if (finding.steps.length === 0) return;
  VIEWS[`Steps of finding ${index + 1}`] = [STEP_COLUMNS, finding.steps.map((i) => data.steps[i])];
});

let table;

function showView(name) {
  byId("view").value = name;
  table = new Table(...VIEWS[name], { searchable });
  if (byId("filter").value) table.filter(byId("filter").value);
  byId("table").replaceChildren(table.element);
}

function showFindings() {
  const items = data.findings.map((finding, index) => {
    const reveal = () => {
      byId("filter").value = "";
      showView(`Steps of finding ${index + 1}`);
      byId("view").focus();
    };
    return html("li", {}, html("strong", { class: finding.speedup === null ? "" : "measured" }, finding.gain),
      html("div", {}, html("p", {}, finding.action), html("p", { class: "quiet" }, finding.message)),
      finding.steps.length ? html("button", { type: "button", onclick: reveal }, "Show steps") : "");
  });
  const none = html("li", { class: "quiet" }, "Nothing stands out.");
  byId("findings").append(...(items.length ? items : [none]));
}

showSummary();
showFindings();
byId("view").append(...Object.keys(VIEWS).map((name) => html("option", {}, name)));
byId("view").addEventListener("change", (event) => showView(event.target.value));
byId("filter").addEventListener("input", (event) => table.filter(event.target.value));
showView("Kinds of step");
