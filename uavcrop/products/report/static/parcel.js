
const SOURCES = ["Predicted", "Observed on the ground", "Corrected by hand"];

/** The panel with one parcel's details. Users' text goes in only as text. */
class ParcelPanel {
  constructor(element, data) {
    this.element = element;
    this.data = data;
  }

  /** Describe the parcel in this row as one layer and its `shown` value have it, or with a row of null, none. */
  show(row, layer, shown) {
    this.element.hidden = row === null;
    if (row === null) return;
    this.element.querySelector("#parcel-id").textContent = this.data.labels[row];
    const list = this.element.querySelector("#parcel-facts");
    list.replaceChildren();
    for (const [term, value] of this.facts(row, layer, shown)) {
      list.append(element("dt", "", term), element("dd", "", value));
    }
    if (this.data.curves) this.drawCurve(row, layer);
  }

  facts(row, layer, shown) {
    const { lastCrops, squareMetres, positions, areaUnit, values, trial } = this.data;
    let facts = [["Kind", this.label(layer.paints[row])]];
    if (lastCrops) facts = this.cropFacts(row, layer);
    if (trial) facts = trial.facts.map(([name, texts]) => [name, texts[row]]);
    for (const value of shown ? values : []) {
      const figure = figureOf(value.byFlight[layer.flight][row], value);
      facts.push([value.name, figure && `${figure} ${value.unit}`]);
    }
    if (squareMetres[row]) facts.push(["Area", areaInWords(squareMetres[row], areaUnit)]);
    facts.push(["Position", positions[row]]);
    return facts.filter(([, text]) => text);
  }

  cropFacts(row, layer) {
    const { lastCrops, layers, heldOut } = this.data;
    const facts = [];
    if (layer.day) {
      facts.push([`On ${layer.day}`, this.label(layer.paints[row])]);
    } else {
      facts.push(["Last crop", this.label(lastCrops[row])]);
    }
    facts.push(["Source", SOURCES[layer.sources[row]]]);
    const percent = layer.confidence[row];
    if (!layer.sources[row] && percent !== null) {
      facts.push(["Confidence", percent > 99 ? ">99%" : `${percent}%`]);
    }
    if (!layer.day && row in heldOut) facts.push(["Looks like", this.label(heldOut[row])]);
    facts.push(["Sequence", this.label(layers[0].paints[row])]);
    return facts;
  }

  label(paint) {
    const swatch = element("i", `swatch paint-${paint}`);
    return element("span", "label", swatch, element("bdi", "", this.data.names[paint]));
  }

  drawCurve(row, layer) {
    const { xs, days, low, high, hundredths } = this.data.curves;
    const chart = this.element.querySelector(".chart");
    const dots = chart.querySelector(".dots");
    const points = [];
    dots.replaceChildren();
    xs.forEach((x, flight) => {
      if (hundredths[flight][row] === null) return;
      const value = hundredths[flight][row] / 100;
      const y = clamp((100 * (high - value)) / (high - low), 0, 100);
      points.push(`${x},${y}`);

      const dot = document.createElementNS(chart.namespaceURI, "circle");
      dot.setAttribute("cx", `${x}%`);
      dot.setAttribute("cy", `${y}%`);
      dot.setAttribute("r", layer.flight === flight ? 5.5 : 3);
      const tip = document.createElementNS(chart.namespaceURI, "title");
      tip.textContent = `${days[flight]}: ${value.toFixed(2)}`;
      dot.append(tip);
      dots.append(dot);
    });
    chart.querySelector("polyline").setAttribute("points", points.join(" "));
  }
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function areaInWords(squareMetres, { symbol, per_hectare }) {
  if (squareMetres < 1000) return `${squareMetres} m²`;
  return `${((squareMetres / 10000) * per_hectare).toFixed(2)} ${symbol}`;
}
