// Tables that sort, and whose rows lead to the map.

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyOf = (row) => row.cells[heading.cellIndex].dataset.key ?? row.cells[heading.cellIndex].textContent;
  const compare = heading.matches(".number") ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const rows = [...table.tBodies[0].rows].map((row) => [keyOf(row), row]);
  rows.sort(([a], [b]) => (a && b ? sign * compare(a, b) : !a - !b)); // empty cells come last
  table.tBodies[0].append(...rows.map(([, row]) => row));
}

/** `choose` gets the index of a row's shapes, and its feature among them. */
function connectTables(choose) {
  for (const heading of document.querySelectorAll("thead th")) {
    heading.addEventListener("click", () => sortBy(heading));
  }
  for (const row of document.querySelectorAll("tr[data-owner]")) {
    row.addEventListener("click", () => {
      document.querySelector("tr.chosen")?.classList.remove("chosen");
      row.classList.add("chosen");
      choose(Number(row.closest("table").dataset.shapes), Number(row.dataset.owner));
    });
    row.addEventListener("keydown", (event) => event.key === "Enter" && row.click());
  }
}
