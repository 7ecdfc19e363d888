const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const KEYS = "1234567890abcdefghijklmnopqrstuvwxy";
const CHART = { width: 310, height: 320 };
const SMALLEST_PICTURE_PX = 160;
const CAPTION_PX = 30;
const GAP_PX = 10;

const state = { at: 0, labels: {}, crops: [], history: [], ...stored() };
state.crops = [...new Set([...state.crops, ...data.crops])];

function stored() {
  try {
    return JSON.parse(localStorage.getItem(data.survey));
  } catch {
    return null;
  }
}

function store() {
  try {
    localStorage.setItem(data.survey, JSON.stringify(state));
  } catch {
    byId("kept").textContent = "This browser cannot keep your progress, so save before you leave.";
  }
}

function go(stop) {
  state.at = Math.max(0, Math.min(stop, data.stops.length - 1));
  store();
  draw();
}

/** Give the stop a crop and go on, or with no crop clear it and stay. */
function label(crop) {
  state.history.push([state.at, state.labels[state.at] ?? null]);
  state.labels[state.at] = crop;
  go(state.at + (crop ? 1 : 0));
}

function undo() {
  if (!state.history.length) return;
  const [stop, crop] = state.history.pop();
  state.labels[stop] = crop;
  go(stop);
}

function addCrop(event) {
  event.preventDefault();
  const name = byId("name").value.trim().replace(/\s+/g, " ");
  const isKnown = state.crops.some((crop) => crop.toLowerCase() === name.toLowerCase());
  if (name && !isKnown) state.crops.push(name);
  byId("name").value = "";
  document.activeElement.blur(); // so that the keys label again
  go(state.at);
}

function save() {
  const [labelled, byEye] = data.byEye;
  const rows = data.stops.map(({ cells }, stop) => {
    const crop = state.labels[stop] ?? "";
    const filled = { crop, [labelled]: crop && byEye };
    return data.columns.map((column, place) => filled[column] ?? cells[place]);
  });
  const lines = [data.columns, ...rows].map((row) => `${row.map(csvCell).join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = data.file;
  link.click();
}

/** Text that a spreadsheet would run gets an apostrophe, which uavcrop takes off again. */
function csvCell(value) {
  if (typeof value !== "string" || !value) return value;
  return `"${value.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

function draw() {
  const stop = data.stops[state.at];
  const done = Object.values(state.labels).filter(Boolean).length;
  const parcel = stop.cells[data.columns.indexOf("parcel_id")];
  byId("stop").textContent = `Stop ${state.at + 1} of ${data.stops.length}, parcel ${parcel}`;
  byId("progress").value = done;
  byId("count").textContent = done < data.stops.length ? `${done} labelled` : "All are labelled";
  byId("undo").disabled = !state.history.length;
  drawCrops();

  const figures = stop.pictures.map((address, flight) => picture(stop, address, flight));
  if (data.days.length > 1) figures.push(curve(stop));
  byId("pictures").replaceChildren(...figures);
  fitPictures();
}

/** The buttons are kept, so that one which has the focus does not lose it. */
function drawCrops() {
  const buttons = byId("crops").children;
  state.crops.slice(buttons.length).forEach((crop) => {
    const button = document.createElement("button");
    const key = document.createElement("kbd");
    key.textContent = KEYS[buttons.length]?.toUpperCase() ?? "";
    button.append(key, " ", crop);
    button.addEventListener("click", () => label(crop));
    byId("crops").append(button);
  });
  state.crops.forEach((crop, place) => {
    buttons[place].setAttribute("aria-pressed", crop === state.labels[state.at]);
  });
}

function figureFrom(template, caption) {
  const figure = byId(template).content.firstElementChild.cloneNode(true);
  figure.querySelector("figcaption").textContent = caption;
  figure.querySelector("svg").setAttribute("aria-label", caption);
  return figure;
}

function picture(stop, address, flight) {
  const extent = address ? `${stop.metres} m across` : "not flown";
  const figure = figureFrom("picture", `${data.flights[flight]}, ${extent}`);
  if (address) figure.querySelector("image").setAttribute("href", address);
  figure.querySelector(".outline").setAttribute("d", stop.outline);
  figure.querySelector(".cross").setAttribute("transform", `translate(${stop.point})`);
  return figure;
}

/** All stops share the axes, so that their curves can be compared. */
function curve(stop) {
  const figure = figureFrom("curve", data.index);
  const svg = figure.querySelector("svg");
  const add = (tag, attributes, text = "") => {
    const shape = document.createElementNS(svg.namespaceURI, tag);
    for (const pair of Object.entries(attributes)) shape.setAttribute(...pair);
    shape.textContent = text;
    svg.append(shape);
  };
  const values = data.stops.flatMap((each) => each.curve);
  const low = Math.floor(5 * Math.min(0, ...values)) / 5;
  const high = Math.ceil(5 * Math.max(0.2, ...values)) / 5;
  const [first, last] = [data.days[0], data.days.at(-1)];
  const x = ([day]) => (CHART.width * (day - first[0])) / (last[0] - first[0]);
  const y = (value) => (CHART.height * (high - value)) / (high - low);

  const measured = data.days.map((day, flight) => [day, stop.curve[flight]]);
  const points = measured.filter(([, value]) => value !== null).map(([day, value]) => [x(day), y(value)]);
  figure.querySelector("polyline").setAttribute("points", points.join(" "));
  for (const [cx, cy] of points) add("circle", { cx, cy, r: 6 });
  for (const level of [low, (low + high) / 2, high]) {
    add("text", { x: -12, y: y(level) + 6, "text-anchor": "end" }, level.toFixed(1));
  }
  add("text", { x: 0, y: CHART.height + 28 }, first[1]);
  add("text", { x: CHART.width, y: CHART.height + 28, "text-anchor": "end" }, last[1]);
  return figure;
}

/** As large as they can be while all are in view. */
function fitPictures() {
  const box = byId("pictures");
  const count = box.children.length;
  const sides = Array.from({ length: count }, (_, place) => {
    const columns = place + 1;
    const rows = Math.ceil(count / columns);
    const across = (box.clientWidth - GAP_PX) / columns - GAP_PX;
    return Math.min(across, (box.clientHeight - GAP_PX) / rows - CAPTION_PX);
  });
  box.style.setProperty("--side", `${Math.floor(Math.max(SMALLEST_PICTURE_PX, ...sides))}px`);
}

function onKey(event) {
  if (event.target === byId("name") || event.altKey) return;
  const key = event.key.toLowerCase();
  const crop = key.length === 1 && state.crops[KEYS.indexOf(key)];
  const plain = {
    arrowleft: () => go(state.at - 1),
    arrowright: () => go(state.at + 1),
    delete: () => label(null),
    backspace: undo,
    z: undo,
  };
  const withControl = { z: undo, s: save };
  const labelIt = crop && !event.repeat && (() => label(crop));
  const action = event.ctrlKey || event.metaKey ? withControl[key] : plain[key] || labelIt;
  if (!action) return;
  event.preventDefault();
  action();
}

byId("previous").addEventListener("click", () => go(state.at - 1));
byId("next").addEventListener("click", () => go(state.at + 1));
byId("undo").addEventListener("click", undo);
byId("save").addEventListener("click", save);
byId("add").addEventListener("submit", addCrop);
addEventListener("keydown", onKey);
addEventListener("resize", fitPictures);
go(state.at);
