// The roofline, and memory over time.

class Plot {
  static WIDTH = 600;
  static MARGIN = { left: 62, right: 30, top: 10, bottom: 36 };

  // An axis has `from`, `to`, `ticks`, `format`, and a `scale` if it is not linear.
  constructor(label, height, x, y, xTitle) {
    const { left, right, top, bottom } = Plot.MARGIN;
    const along = ({ from, to, scale = (value) => value }, start, end) => (value) =>
      start + ((end - start) * (scale(value) - scale(from))) / (scale(to) - scale(from));
    this.x = along(x, left, Plot.WIDTH - right);
    this.y = along(y, height - bottom, top);
    this.element = svg("svg", { viewBox: `0 0 ${Plot.WIDTH} ${height}`, role: "group", "aria-label": label });
    for (const tick of x.ticks) {
      this.line("grid", [[tick, y.from], [tick, y.to]]);
      this.text(this.x(tick), height - bottom + 15, "middle", x.format(tick));
    }
    for (const tick of y.ticks) {
      this.line("grid", [[x.from, tick], [x.to, tick]]);
      this.text(left - 6, this.y(tick) + 4, "end", y.format(tick));
    }
    this.text((left + Plot.WIDTH - right) / 2, height - 3, "middle", xTitle);
  }

  line(kind, points) {
    const path = points.map(([x, y]) => `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`);
    this.element.append(svg("polyline", { class: kind, points: path.join(" ") }));
  }

  text(x, y, anchor, content) {
    this.element.append(svg("text", { x, y, "text-anchor": anchor }, content));
  }
}

function logarithmicAxis(values) {
  const first = Math.floor(Math.log10(Math.min(...values)));
  const last = Math.floor(Math.log10(Math.max(...values))) + 1;
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => Number(`1e${first + i}`));
  return { from: ticks[0], to: ticks.at(-1), ticks, format: String, scale: Math.log10 };
}

const linearAxis = (to, format) =>
  ({ from: 0, to, ticks: [0, 0.25, 0.5, 0.75, 1].map((share) => share * to), format });

function showRoofline() {
  const { roofline } = data;
  const MOST_POINTS = 60;
  const groups = data.step_groups.filter((group) => group.gflops > 0 && group.gbps > 0).slice(0, MOST_POINTS);
  if (!roofline || groups.length === 0) {
    const why = roofline ? "No step does arithmetic." : "It was not measured: only keel profile does that, without --quick.";
    byId("roofline").append(html("p", { class: "quiet" }, why));
    return;
  }
  const { peak_gflops: peak, peak_int8_gops: integerPeak, bandwidth_gbps: bandwidth } = roofline;
  const intensity = (group) => group.gflops / group.gbps;
  const x = logarithmicAxis([...groups.map(intensity), peak / bandwidth, integerPeak / bandwidth]);
  const y = logarithmicAxis([...groups.map((group) => group.gflops), peak, integerPeak, x.from * bandwidth]);
  const plot = new Plot("GFLOP/s against operations a byte", 340, x, y, "operations a byte");
  plot.element.append(svg("text", { transform: "translate(12 160) rotate(-90)", "text-anchor": "middle" }, "GFLOP/s"));
  plot.line("roof", [[x.from, x.from * bandwidth], [peak / bandwidth, peak], [x.to, peak]]);
  plot.line("roof integer", [[peak / bandwidth, peak], [integerPeak / bandwidth, integerPeak], [x.to, integerPeak]]);
  const detail = html("p", { class: "detail quiet", "aria-live": "polite" },
    `Solid: float. Dashed: int8. The slope is ${digits(bandwidth)} GB/s. Larger dots take longer.`);
  for (const group of groups) {
    const step = firstStep(group);
    const label = `${group.operator_types} ${step.outputs.join(" ")}: ${duration(group.ms)}, ` +
      `${digits(group.gflops)} GFLOP/s` +
      (group.roofline_share === null ? "" : `, ${percent(group.roofline_share)} of the roof`);
    const describe = () => { detail.textContent = label; };
    plot.element.append(svg("circle", {
      cx: plot.x(intensity(group)), cy: plot.y(group.gflops), r: 3 + 14 * Math.sqrt(group.share),
      style: `fill: ${colourOf(step.backend)}`, tabindex: 0, role: "img", "aria-label": label,
      onfocus: describe, onpointerenter: describe,
    }));
  }
  const legend = [...new Set(groups.map((group) => firstStep(group).backend))].map((backend) =>
    html("span", { class: "legend", style: `--swatch: ${colourOf(backend)}` }, backend));
  byId("roofline").append(plot.element, html("p", {}, ...legend), detail);
}

// The bytes in use during each step.
function bytesInUse() {
  const changes = new Float64Array(data.steps.length + 1);
  for (const { bytes, first_step: first, last_step: last } of data.allocations) {
    changes[Math.min(first, data.steps.length)] += bytes;
    changes[Math.min(last + 1, data.steps.length)] -= bytes;
  }
  let sum = 0;
  return data.steps.map((_, i) => (sum += changes[i]));
}

function showMemory() {
  const inUse = bytesInUse();
  const most = inUse.reduce((a, b) => Math.max(a, b), 0);
  if (most === 0) {
    byId("memory").append(html("p", { class: "quiet" }, "No tensor passes from one step to another."));
    return;
  }
  const peak = inUse.indexOf(most);
  const end = data.total_ms || 1;
  const startOf = (i) => Math.min(data.steps[i]?.start_ms ?? end, end);
  const plot = new Plot("Bytes in use during a run", 190, linearAxis(end, duration), linearAxis(most, size), "");
  const outline = inUse.flatMap((bytes, i) => [[startOf(i), bytes], [startOf(i + 1), bytes]]);
  plot.line("area", [[startOf(0), 0], ...outline, [end, 0]]);
  plot.line("peak", [[startOf(peak), 0], [startOf(peak), most]]);
  const alive = data.allocations.filter((each) => each.first_step <= peak && peak <= each.last_step);
  const displayNames = new Map(data.operators.map((op) => [op.name, op.display_name]));
  const columns = [
    { title: "Size", value: (each) => each.bytes, format: size },
    { title: "From step", value: (each) => each.first_step, format: whole },
    { title: "To step", value: (each) => each.last_step, format: whole },
    { title: "Alive at the peak", value: (each) => displayNames.get(each.name) ?? each.name },
  ];
  const caption = `The peak is ${size(most)}, at step ${peak} (${typesOf(data.steps[peak])}).`;
  byId("memory").append(plot.element, html("p", { class: "quiet" }, caption),
    html("div", { id: "alive" }, new Table(columns, alive).element));
}

showRoofline();
showMemory();
