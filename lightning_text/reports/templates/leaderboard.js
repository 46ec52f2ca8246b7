function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const flipped = { ascending: "descending", descending: "ascending" }[header.ariaSort];
  const order = flipped ?? header.dataset.first ?? "ascending";
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.ariaSort = order;
  const key = (row) => row.cells[header.cellIndex].dataset.value ?? row.cells[header.cellIndex].textContent;
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (!a || !b) return !a - !b; // Empty cells go last either way.
    return (order === "ascending" ? 1 : -1) * (isNaN(a - b) ? a.localeCompare(b) : a - b);
  });
  body.append(...rows);
}

for (const header of document.querySelectorAll(".sortable th")) {
  header.addEventListener("click", () => sortBy(header));
}

for (const costs of document.querySelectorAll(".costs")) {
  const buttons = [...costs.querySelectorAll("button")];
  const figures = costs.querySelectorAll("figure");
  for (const chosen of buttons) {
    chosen.addEventListener("click", () => {
      buttons.forEach((button, index) => {
        button.ariaPressed = button === chosen;
        figures[index].hidden = button !== chosen;
      });
    });
  }
}
