// One run from left to right, with a lane for each backend. A canvas, since steps can be many.

class Timeline {
  static LANE = 26;
  static LABELS = 76;

  constructor(canvas) {
    this.canvas = canvas;
    this.lanes = [...new Set(data.steps.map((step) => step.backend))];
    this.length = data.total_ms || 1;
    this.from = 0;
    this.span = this.length;
    this.selected = -1;
    canvas.style.height = `${this.lanes.length * Timeline.LANE + 20}px`;
    canvas.addEventListener("pointermove", (event) => this.point(event));
    canvas.addEventListener("dblclick", () => this.openSelected());
    canvas.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 0.8 : 1.25, this.timeAt(event.offsetX));
    }, { passive: false });
    addEventListener("themechange", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  get pixelsAMs() { return (this.canvas.clientWidth - Timeline.LABELS) / this.span; }
  timeAt(x) { return this.from + (x - Timeline.LABELS) / this.pixelsAMs; }
  xOf(ms) { return Timeline.LABELS + (ms - this.from) * this.pixelsAMs; }

  moveTo(from) {
    this.from = Math.max(0, Math.min(from, this.length - this.span));
    this.draw();
  }

  zoom(factor, around) {
    const share = (around - this.from) / this.span;
    this.span = Math.max(Math.min(this.span * factor, this.length), this.length / 1e5);
    this.moveTo(around - share * this.span);
  }

  point(event) {
    if (event.buttons) return this.moveTo(this.from - event.movementX / this.pixelsAMs);
    const time = this.timeAt(event.offsetX);
    const index = data.steps.findLastIndex((step) => step.start_ms <= time);
    if (index >= 0 && index !== this.selected) this.select(index);
  }

  press(event) {
    const last = data.steps.length - 1;
    const targets = { ArrowLeft: this.selected - 1, ArrowRight: this.selected + 1, Home: 0, End: last };
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (event.ctrlKey || event.metaKey || last < 0) return;
    if (event.key in targets) {
      this.select(Math.max(0, Math.min(targets[event.key], last)));
      const start = data.steps[this.selected].start_ms;
      if (start < this.from || start > this.from + this.span) this.moveTo(start - this.span / 2);
    } else if (event.key === "Enter") {
      this.openSelected();
    } else if (factor) {
      this.zoom(factor, data.steps[this.selected]?.start_ms ?? this.from);
    } else {
      return;
    }
    event.preventDefault();
  }

  openSelected() {
    if (this.selected >= 0) showInGraph(mainOperator(data.steps[this.selected]));
  }

  select(index) {
    const step = data.steps[index];
    this.selected = index;
    byId("timeline-detail").textContent = `Step ${index}: ${duration(step.ms)}, ${step.kernel}, ` +
      `${typesOf(step)} \u2192 ${step.outputs.join(" ")} (${namesOf(step).slice(0, 80)})`;
    this.draw();
  }

  // A canvas knows no style variables, so they are resolved through its own colour.
  resolve(colour) {
    this.canvas.style.color = colour;
    return getComputedStyle(this.canvas).color;
  }

  draw() {
    const { canvas, lanes } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    const colours = lanes.map((lane) => this.resolve(colourOf(lane)));
    const [ink, paper, quiet] = ["text", "panel", "quiet"].map((name) => this.resolve(`var(--${name})`));
    data.steps.forEach((step, index) => {
      const left = Math.max(this.xOf(step.start_ms), Timeline.LABELS);
      const length = Math.min(this.xOf(step.start_ms + step.ms), width) - left;
      if (length < 0) return;
      const lane = lanes.indexOf(step.backend);
      const top = lane * Timeline.LANE;
      const isSelected = index === this.selected;
      pen.fillStyle = isSelected ? ink : colours[lane];
      pen.fillRect(left, top, length > 3 ? length - 1 : Math.max(length, isSelected ? 2 : 0.1), Timeline.LANE - 4);
      if (length < 40 || pen.measureText(typesOf(step)).width > length - 8) return;
      pen.fillStyle = paper;
      pen.fillText(typesOf(step), left + 4, top + 15);
    });
    pen.fillStyle = quiet;
    lanes.forEach((lane, index) => pen.fillText(lane, 0, index * Timeline.LANE + 15));
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      const time = this.from + share * this.span;
      pen.textAlign = share === 0 ? "left" : share === 1 ? "right" : "center";
      pen.fillText(duration(time), this.xOf(time), height - 4);
    }
  }
}

new Timeline(byId("timeline")).draw();
