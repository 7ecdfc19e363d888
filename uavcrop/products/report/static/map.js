
/** Ties the map to its buttons, its legends, the parcel's panel and the lists below it. */
function startMap() {
  const byId = (id) => document.getElementById(id);
  const all = (selector) => [...document.querySelectorAll(selector)];

  const data = JSON.parse(byId("map-data").textContent);
  const svg = byId("view");
  const dates = byId("layer");
  const colourBy = byId("colour-by");
  const view = new View(svg, rescale);
  const panel = new ParcelPanel(byId("parcel"), data);
  const paths = [];
  for (const path of byId("parcels").children) paths[path.dataset.row] = path;
  let chosenRow = null;

  /** Keep the scale bar true, and the stripes and numbers of one size on the screen. */
  function rescale(zoom) {
    const metresAcross = (view.width / zoom) * data.unitMetres;
    const metres = roundLength(data.scaleBarShare * metresAcross);
    byId("scale-bar").setAttribute("width", `${(100 * metres) / metresAcross}%`);
    byId("scale-text").textContent = `${metres.toLocaleString("en")} m`;
    svg.style.setProperty("--zoom", zoom);
    for (const pattern of all("#view pattern")) {
      pattern.setAttribute("patternTransform", `rotate(45) scale(${1 / zoom})`);
    }
  }

  /** Colour the map by the classes, or by the value of this number, on the layer of that one. */
  function show(valueNumber, number) {
    const value = data.values[valueNumber];
    if (value && data.layers[number].flight === null) number = layerOf(value.peak);
    const layer = data.layers[number];
    colourBy.value = value ? valueNumber : "";
    dates.selectedIndex = number;
    for (const option of dates.options) option.disabled = Boolean(value) && data.layers[option.index].flight === null;
    byId("earlier").disabled = dates.options[number - 1]?.disabled ?? true;
    byId("later").disabled = number === data.layers.length - 1;

    const classOf = value
      ? (row) => `level-${levelOf(value.byFlight[layer.flight][row], value.scales[layer.flight])}`
      : (row) => `paint-${layer.paints[row]}`;
    paths.forEach((path, row) => path.setAttribute("class", classOf(row)));
    const legend = all(".layer-legend").find(({ dataset }) => dataset.of === `${colourBy.value}@${number}`);
    for (const other of all(".layer-legend")) other.hidden = other !== legend;
    all(".backdrop").forEach((image, index) => image.classList.toggle("shown", index === layer.backdrop));
    pickOut(null);
    panel.show(chosenRow, layer, value);
    if (data.trial?.groups) {
      byId("groups-of").textContent = legend.querySelector("h4").textContent;
      rankGroups(document.querySelector(".groups tbody"), data.trial.summaries[valueNumber][layer.flight], value);
    }
  }

  function layerOf(flight) {
    return data.layers.findIndex((layer) => layer.flight === flight);
  }

  /** Fade all parcels but those that `isPicked` by their row, or with null, fade none. */
  function pickOut(isPicked, pressed = null) {
    paths.forEach((path, row) => path.classList.toggle("faded", Boolean(isPicked) && !isPicked(row)));
    for (const button of all("button[data-pick]")) button.setAttribute("aria-pressed", button === pressed);
  }

  function choose(row) {
    chosenRow = row;
    const outline = row === null ? "" : paths[row].getAttribute("d");
    for (const path of byId("chosen").children) path.setAttribute("d", outline);
    view.keptInView = row === null ? null : paths[row].getBBox();
    panel.show(row, data.layers[dates.selectedIndex], data.values[colourBy.value]);
    if (row === null) return;
    // On a phone the panel lies over the foot of the screen, so the map moves to its top.
    const isOver = getComputedStyle(byId("parcel")).position === "fixed";
    (isOver ? svg : byId("map")).scrollIntoView({ block: isOver ? "start" : "nearest" });
    byId("parcel").parentElement.scrollTop = 0;
  }

  function goTo(row) {
    choose(row);
    view.frame(paths[row].getBBox());
  }

  /** By a parcel's id, or a plot's name or group. Several that match are picked out. */
  function find(input) {
    const plain = (text) => text.trim().toLowerCase();
    const columns = [data.labels, data.ids, ...(data.trial?.facts ?? []).map(([, texts]) => texts)];
    const matches = columns.map((texts) => texts.flatMap((text, row) => (plain(text) === plain(input.value) ? [row] : [])));
    const rows = new Set(input.value ? matches.find((found) => found.length) : []);
    input.setCustomValidity(input.value && !rows.size ? "Nothing on the map is called that." : "");
    input.reportValidity();
    pickOut(rows.size > 1 ? (row) => rows.has(row) : null);
    if (rows.size === 1) goTo(...rows);
  }

  for (const select of [dates, colourBy]) select.addEventListener("change", () => show(colourBy.value, dates.selectedIndex));
  byId("earlier").addEventListener("click", () => show(colourBy.value, dates.selectedIndex - 1));
  byId("later").addEventListener("click", () => show(colourBy.value, dates.selectedIndex + 1));
  byId("zoom-in").addEventListener("click", () => view.step(2));
  byId("zoom-out").addEventListener("click", () => view.step(0.5));
  byId("zoom-all").addEventListener("click", () => view.show(0, 0, 1));
  byId("close").addEventListener("click", () => choose(null));
  byId("find").addEventListener("input", ({ target }) => target.setCustomValidity(""));
  byId("find").addEventListener("keydown", ({ key, target }) => key === "Enter" && find(target));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));

  svg.addEventListener("click", (event) => {
    const row = event.target.dataset.row;
    if (!view.wasDragged) choose(row === undefined ? null : Number(row));
  });

  const modes = all("button[data-show]");
  for (const button of modes) {
    button.addEventListener("click", () => {
      svg.dataset.show = button.dataset.show;
      for (const mode of modes) mode.setAttribute("aria-pressed", mode === button);
    });
  }

  for (const button of all("button[data-pick]")) {
    button.addEventListener("click", () => {
      if (button.getAttribute("aria-pressed") === "true") pickOut(null);
      else pickOut((row) => paths[row].classList.contains(button.dataset.pick), button);
    });
  }

  for (const link of all("a[data-parcel]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const { parcel, value, flight } = link.dataset;
      show(value, flight ? layerOf(Number(flight)) : 0);
      svg.focus({ preventScroll: true });
      goTo(Number(parcel));
    });
  }

  for (const link of all(".groups a")) {
    const group = Number(link.closest("tr").dataset.group);
    link.addEventListener("click", () => {
      choose(null);
      view.show(0, 0, 1);
      pickOut((row) => data.trial.groups[row] === group);
    });
  }

  for (const control of all(".controls, .zoom, .how")) control.hidden = false;
  show(colourBy.value, dates.selectedIndex);
}

/** The longest of 1, 2, 5, 10, 20 and so on that is no longer than this. */
function roundLength(metres) {
  const decade = 10 ** Math.floor(Math.log10(metres));
  return decade * ([5, 2].find((step) => step * decade <= metres) ?? 1);
}

startMap();
