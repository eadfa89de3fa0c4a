"use strict";
// A click on a column's header sorts up, then down, then as the table came.
// Numbers come before text, and what has no value stays at the end.
const collator = new Intl.Collator("en", { numeric: true });
const firstOrder = new WeakMap();

function sortKey(cell) {
  const exact = cell.getAttribute("data-v");
  if (exact) return { rank: 0, value: Number(exact) };
  return { rank: exact === "" || cell.textContent === "" ? 2 : 1, value: cell.textContent };
}

document.addEventListener("click", (event) => {
  const header = event.target.closest("th");
  if (!header || !header.querySelector("button")) return;
  const body = header.closest("table").tBodies[0];
  if (!firstOrder.has(body)) firstOrder.set(body, [...body.rows]);

  const order = { none: "ascending", ascending: "descending", descending: "none" }[header.getAttribute("aria-sort") || "none"];
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", order);

  const rows = firstOrder.get(body).map((row) => ({ row, ...sortKey(row.cells[header.cellIndex]) }));
  if (order !== "none") {
    const sign = order === "ascending" ? 1 : -1;
    rows.sort((a, b) => a.rank - b.rank || sign * (a.rank === 0 ? a.value - b.value : collator.compare(a.value, b.value)));
  }
  // Rows that leave one by one make a large table slow.
  body.replaceChildren();
  const sorted = document.createDocumentFragment();
  for (const { row } of rows) sorted.append(row);
  body.append(sorted);
});

for (const button of document.querySelectorAll("button.all")) {
  button.addEventListener("click", () => {
    button.parentNode.nextElementSibling.classList.remove("long");
    button.parentNode.remove();
  });
}
