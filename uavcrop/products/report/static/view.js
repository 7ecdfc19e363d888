"use strict";

/** Pans and zooms an SVG, and leaves plain scrolling and one finger to the page. */
class View {
  static MOST_ZOOM = 400;
  static DRAG_PIXELS = 4; // a hand moves a little during a click

  /** `onChange` is called with the zoom, which is 1 for the whole site. */
  constructor(svg, onChange) {
    this.svg = svg;
    this.onChange = onChange;
    this.width = svg.viewBox.baseVal.width;
    this.height = svg.viewBox.baseVal.height;
    this.left = 0;
    this.top = 0;
    this.zoom = 1;
    this.wasDragged = false;
    this.keptInView = null; // the box of a chosen parcel
    this.followMouse();
    this.followFingers();
    this.followKeys();
  }

  /** Show the part with this corner, or the nearest that stays within the site. */
  show(left, top, zoom) {
    const width = this.width / zoom;
    const height = this.height / zoom;
    this.left = clamp(left, 0, this.width - width);
    this.top = clamp(top, 0, this.height - height);
    this.zoom = zoom;
    this.svg.setAttribute("viewBox", `${this.left} ${this.top} ${width} ${height}`);
    this.onChange(zoom);
  }

  /** Zoom by `factor`, and carry the ground at one place to another. Places are shares of the box. */
  move(factor, from = { x: 0.5, y: 0.5 }, to = from) {
    const zoom = clamp(this.zoom * factor, 1, View.MOST_ZOOM);
    const x = this.left + (from.x * this.width) / this.zoom;
    const y = this.top + (from.y * this.height) / this.zoom;
    this.show(x - (to.x * this.width) / zoom, y - (to.y * this.height) / zoom, zoom);
  }

  /** Zoom as a button or a key does: on the chosen parcel, or else on the middle. */
  step(factor) {
    if (this.keptInView) this.frame(this.keptInView, this.zoom * factor);
    else this.move(factor);
  }

  /** Centre on a box in the map's units, with its neighbours around it. */
  frame(box, wanted = Math.min(this.width / box.width, this.height / box.height) / 4) {
    const zoom = clamp(wanted, 1, View.MOST_ZOOM);
    const left = box.x + (box.width - this.width / zoom) / 2;
    const top = box.y + (box.height - this.height / zoom) / 2;
    this.show(left, top, zoom);
  }

  placeOf({ clientX, clientY }) {
    const box = this.svg.getBoundingClientRect();
    return { x: (clientX - box.left) / box.width, y: (clientY - box.top) / box.height };
  }

  followMouse() {
    let last = null;
    this.svg.addEventListener("pointerdown", (event) => {
      this.wasDragged = false;
      last = event.pointerType === "mouse" && event.button === 0 ? event : null;
    });
    window.addEventListener("pointermove", (event) => {
      if (!last || !event.buttons) return;
      const pixels = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY);
      if (!this.wasDragged && pixels < View.DRAG_PIXELS) return;
      this.wasDragged = true;
      this.move(1, this.placeOf(last), this.placeOf(event));
      last = event;
    });
    window.addEventListener("pointerup", () => (last = null));
    this.svg.addEventListener("dblclick", (event) => {
      this.move(event.shiftKey ? 0.5 : 2, this.placeOf(event));
    });

    // A pinch on a trackpad arrives as a wheel with Ctrl, in small steps.
    const onWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 16 * event.deltaY;
      this.move(Math.exp(-clamp(pixels, -40, 40) / 100), this.placeOf(event));
    };
    this.svg.addEventListener("wheel", onWheel, { passive: false });
  }

  followFingers() {
    let last = null;
    const onTouch = (event) => {
      const pinch = event.touches.length === 2 ? this.pinchOf(...event.touches) : null;
      if (pinch && event.cancelable) event.preventDefault();
      if (pinch && last) this.move(pinch.span / last.span, last.middle, pinch.middle);
      last = pinch;
    };
    for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
      this.svg.addEventListener(type, onTouch, { passive: false });
    }
  }

  pinchOf(first, second) {
    const clientX = (first.clientX + second.clientX) / 2;
    const clientY = (first.clientY + second.clientY) / 2;
    const span = Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
    return { middle: this.placeOf({ clientX, clientY }), span: Math.max(span, 1) };
  }

  followKeys() {
    const middle = { x: 0.5, y: 0.5 };
    const actions = {
      "+": () => this.step(2),
      "=": () => this.step(2),
      "-": () => this.step(0.5),
      ArrowLeft: () => this.move(1, { x: 0.3, y: 0.5 }, middle),
      ArrowRight: () => this.move(1, { x: 0.7, y: 0.5 }, middle),
      ArrowUp: () => this.move(1, { x: 0.5, y: 0.3 }, middle),
      ArrowDown: () => this.move(1, { x: 0.5, y: 0.7 }, middle),
    };
    this.svg.addEventListener("keydown", (event) => {
      const hasNowhereToGo = event.key.startsWith("Arrow") && this.zoom === 1;
      if (!actions[event.key] || hasNowhereToGo || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      actions[event.key]();
    });
  }
}

function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
