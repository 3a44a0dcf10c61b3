// What all reports share. Text from the data reaches the page only as text nodes and attributes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const digits = (value) => value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function duration(ms) {
  if (ms < 1) return `${digits(ms * 1000)} \u00b5s`;
  return ms < 1000 ? `${digits(ms)} ms` : `${digits(ms / 1000)} s`;
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 3);
  if (power === 0) return `${Math.round(bytes)} B`;
  return `${digits(bytes / 1024 ** power)} ${" KMG"[power]}iB`;
}

function showHeading(kind, subtitle) {
  document.title = byId("title").textContent = `${kind} of ${data.model.split(/[/\\]/).pop() || "a model"}`;
  byId("subtitle").textContent = subtitle.filter(Boolean).join(" \u00b7 ");
}

function addCard(title, value, remark) {
  const figure = html("dd", {}, value, html("small", {}, remark));
  byId("summary").append(html("div", {}, html("dt", {}, title), figure));
}

// A column has a `title` and a `value` of a row. With a `format` it holds numbers, and with `bar`
// each is drawn as a share too. With `open`, its text is a button that calls that with the row.
class Table {
  static PAGE = 100;

  // `order` is the column to sort by at first. Numbers descend unless `ascending`. The filter
  // compares texts as `searchable` spells them.
  constructor(columns, rows, { order = 0, ascending = false, searchable = (text) => text.toLowerCase() } = {}) {
    Object.assign(this, { columns, rows, order, ascending, searchable, words: [], limit: Table.PAGE });
    this.headings = columns.map((column, index) => {
      const button = html("button", { type: "button", onclick: () => this.sortBy(index) }, column.title);
      return html("th", { scope: "col", class: column.format ? "number" : "" }, button);
    });
    this.body = html("tbody");
    this.status = html("span", { class: "quiet", role: "status" });
    this.more = html("button", { type: "button", onclick: () => this.showMore() }, "Show more");
    const table = html("table", {}, html("thead", {}, html("tr", {}, ...this.headings)), this.body);
    this.element = html("div", {}, html("div", { class: "scroll", tabindex: 0 }, table),
      html("p", {}, this.status, " ", this.more));
    this.draw();
  }

  sortBy(index) {
    this.ascending = index === this.order ? !this.ascending : !this.columns[index].format;
    this.order = index;
    this.draw();
  }

  // Keeps the rows whose text has every word.
  filter(text) {
    this.words = this.searchable(text).split(/\s+/).filter(Boolean);
    this.limit = Table.PAGE;
    this.draw();
  }

  showMore() {
    this.limit *= 5;
    this.draw();
  }

  matches(row) {
    const texts = this.columns.filter((column) => !column.format).map((column) => column.value(row));
    const text = this.searchable(texts.join(" "));
    return this.words.every((word) => text.includes(word));
  }

  cell(column, row) {
    const value = column.value(row);
    if (!column.format) {
      const text = value.slice(0, 200);
      const link = () => html("button", { type: "button", class: "link", onclick: () => column.open(row) }, text);
      return html("td", { title: value.slice(0, 1000) }, column.open ? link() : text);
    }
    if (value === null) return html("td");
    const cell = html("td", { class: column.bar ? "number bar" : "number" }, column.format(value));
    if (column.bar) cell.style.setProperty("--fill", percent(Math.min(value, 1)));
    return cell;
  }

  draw() {
    const key = this.columns[this.order].value;
    const kept = this.words.length ? this.rows.filter((row) => this.matches(row)) : this.rows;
    const keyed = kept.map((row) => [key(row) ?? -Infinity, row]);
    keyed.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0) * (this.ascending ? 1 : -1));
    const shown = keyed.slice(0, this.limit);
    const lines = document.createDocumentFragment();
    for (const [, row] of shown) {
      lines.append(html("tr", {}, ...this.columns.map((column) => this.cell(column, row))));
    }
    this.body.replaceChildren(lines);
    for (const heading of this.headings) heading.removeAttribute("aria-sort");
    this.headings[this.order].setAttribute("aria-sort", this.ascending ? "ascending" : "descending");
    this.status.textContent = shown.length < this.rows.length
      ? `${whole(shown.length)} of ${counted(this.rows.length, "row")}` : "";
    this.more.hidden = shown.length === kept.length;
  }
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const announceTheme = () => dispatchEvent(new Event("themechange"));
systemIsDark.addEventListener("change", announceTheme);
byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : systemIsDark.matches;
  style.colorScheme = isDark ? "light" : "dark";
  announceTheme();
});
