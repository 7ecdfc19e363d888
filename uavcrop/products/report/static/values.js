
/** The number of the colour that a value has on a scale, or "none". */
function levelOf(value, scale) {
  if (value === null) return "none";
  return scale.levels[scale.edges.filter((edge) => edge < value).length];
}

function figureOf(number, { decimals }) {
  return number === null ? "" : number.toFixed(decimals);
}

/** The table of a trial's groups, which follows the value and the date on the map. */
function rankGroups(table, summaries, value) {
  const ends = summaries.flatMap(([count, mean, spread]) => (count ? [mean - spread, mean + spread] : []));
  const low = ends.reduce((a, b) => Math.min(a, b), Infinity);
  const span = ends.reduce((a, b) => Math.max(a, b), -Infinity) - low || 1;
  const place = (number) => `${ends.length ? (100 * (number - low)) / span : 0}%`;
  const meanOf = (row) => summaries[row.dataset.group][1] ?? -Number.MAX_VALUE;

  for (const row of [...table.rows].sort((a, b) => meanOf(b) - meanOf(a))) {
    const [count, mean, spread] = summaries[row.dataset.group];
    row.cells[1].textContent = count;
    row.cells[2].textContent = figureOf(mean, value);
    row.cells[3].textContent = figureOf(spread, value);
    const [line, dot] = row.querySelector("svg").children;
    line.setAttribute("x1", place(mean - spread));
    line.setAttribute("x2", place(mean + spread));
    dot.setAttribute("cx", place(mean));
    dot.setAttribute("r", mean === null ? 0 : 4);
    table.append(row);
  }
}
