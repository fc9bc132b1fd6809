// Sorts a table by the column whose heading is clicked. Cells without a number go last either way.
const collator = new Intl.Collator("en", { numeric: true });
for (const button of document.querySelectorAll(".sortable th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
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
    body.append(...[...body.rows].sort(order));
  });
}
