// What all views are built from. Text always goes in as text, never as markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

// Replaces what a node holds. Lists are flattened; `false` and `null` are left out.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child !== false && child != null) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (number) => number.toLocaleString("en");
const stroke = (tracker) => ({
  stroke: tracker.colour,
  "stroke-dasharray": tracker.dashes.map((dash) => 2 * dash).join(" ") || null,
});
const swatch = (tracker) =>
  svg("svg", { class: "swatch", viewBox: "0 0 26 8", "aria-hidden": true }, svg("path", { d: "M0 4H26", ...stroke(tracker) }));
const numberCell = (value, text, style) => html("td", { class: "number", "data-value": value ?? "nan", style }, text);

// `head` has a content for each column. Those from `firstNumber` on hold numbers.
function table(name, head, firstNumber, rows) {
  const headings = head.map((content, index) => html("th", { class: index >= firstNumber && "number" }, html("button", {}, content)));
  const parts = [html("thead", {}, html("tr", {}, headings)), html("tbody", {}, rows)];
  return html("div", { class: "wide long" }, html("table", { class: `sortable ${name}` }, parts));
}

// A row that leads where the link in it does.
function linkedRow(address, cells) {
  const follow = (event) => event.target.closest("a") || (location.hash = address);
  return html("tr", { class: "linked", onclick: follow }, cells);
}

// A checkbox for each tracker. What is on holds for all views of the dataset.
function toggles(dataset, changed) {
  const boxes = dataset.trackers.map((tracker) =>
    html("input", { type: "checkbox", checked: tracker.on, onchange: (event) => { tracker.on = event.target.checked; changed(); } }),
  );
  const setAll = (on) => () => {
    dataset.trackers.forEach((tracker, index) => (tracker.on = boxes[index].checked = on));
    changed();
  };
  const labels = dataset.trackers.map((tracker, index) => html("label", {}, boxes[index], swatch(tracker), tracker.name, html("output")));
  const buttons = [html("button", { onclick: setAll(true) }, "all"), html("button", { onclick: setAll(false) }, "none")];
  // Of many, those that are on come first, so that they are in sight.
  const isOn = (_, index) => dataset.trackers[index].on;
  const ordered = labels.length > 8 ? [labels.filter(isOn), labels.filter((label, index) => !isOn(label, index))] : labels;
  const node = html("div", { class: "toggles", role: "group", "aria-label": "trackers" }, labels.length > 2 && buttons, ordered);
  return { node, outputs: labels.map((label) => label.lastChild) };
}

// Sorts a table by the column whose heading is clicked. Cells without a number go last either way.
const collator = new Intl.Collator("en", { numeric: true });
document.addEventListener("click", (event) => {
  const heading = event.target.closest(".sortable th button")?.parentElement;
  if (!heading) return;
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!heading.classList.contains("number")) return sign * collator.compare(a.textContent, b.textContent);
    const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value));
    return Number.isNaN(x) - Number.isNaN(y) || sign * (x - y) || 0;
  };
  fill(body, [...body.rows].sort(order));
});
