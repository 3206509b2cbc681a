// Sorts a leaderboard by any column, and finds a name in it.
"use strict";

const tables = [...document.querySelectorAll("table.sortable")];
const nameOf = (row) => row.querySelector("bdi").textContent;

function figureOf(cell) {
  const figure = parseFloat(cell.firstChild?.textContent.replaceAll(",", ""));
  return Number.isNaN(figure) ? -Infinity : figure;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const place = heading.cellIndex;
  const sign = heading.ariaSort === "descending" || (!place && heading.ariaSort !== "ascending") ? 1 : -1;
  const text = (row) => (place ? row.cells[place].textContent : nameOf(row));
  const order = (one, other) =>
    (place && figureOf(one.cells[place]) - figureOf(other.cells[place])) || text(one).localeCompare(text(other));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort((one, other) => sign * order(one, other)));
}

for (const heading of tables.flatMap((table) => [...table.tHead.rows[0].cells])) {
  heading.tabIndex = 0;
  heading.onclick = () => sortBy(heading);
  heading.onkeydown = (event) => event.key === "Enter" && sortBy(heading);
}

const field = document.getElementById("find");
field?.form.addEventListener("submit", (event) => event.preventDefault());
field?.addEventListener("input", () => {
  const wanted = field.value.trim().toLowerCase();
  for (const row of tables.flatMap((table) => [...table.tBodies[0].rows])) {
    row.hidden = !nameOf(row).toLowerCase().includes(wanted);
  }
});
