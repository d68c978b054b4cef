// The maps: Bokeh plots in metres, which move together.

const CHOSEN = "#e0119d";
const SETTLE_MS = 80; // after a move, before the shapes are drawn anew

/** Put a plot into an element, and keep a copy of it for print, where Bokeh cannot lay it out. */
async function showPlot(plot, figure) {
  const view = await Bokeh.Plotting.show(plot, figure.querySelector(".plot"));
  addEventListener("beforeprint", () => {
    const [drawn, copy] = [view.export("png").canvas, figure.querySelector(".printed")];
    if (!drawn.width) return;
    [copy.width, copy.height] = [drawn.width, drawn.height];
    // As pixels: Chromium would print a `drawImage` up to 3% smaller than the scale bar says.
    copy.getContext("2d").putImageData(drawn.getContext("2d").getImageData(0, 0, drawn.width, drawn.height), 0, 0);
    figure.style.setProperty("--on-screen", drawn.width / drawn.height);
  });
  return view;
}

function fields(...pairs) {
  return Object.fromEntries(pairs.map((pair) => pair.split(":")).map(([name, field]) => [name, { field: field ?? name }]));
}

/** Return a range that moves with another. Plots that are shown apart cannot share one. */
function linkedCopy(range) {
  const copy = new Bokeh.Range1d({ start: range.start, end: range.end });
  for (const [from, to] of [[range, copy], [copy, range]]) {
    from.change.connect(() => to.setv({ start: from.start, end: from.end }));
  }
  return copy;
}

/** The part of the terrain that all maps show. */
class Viewport {
  x = new Bokeh.Range1d({ start: 0, end: 1 });
  y = new Bokeh.Range1d({ start: 0, end: 1 });

  constructor({ cells, cell }, element) {
    const corner = [cells[1] * cell[0], cells[0] * cell[1]];
    this.whole = extend([0, 0, 0, 0], [...corner, ...corner]);
    this.element = element;
  }

  get box() {
    return [this.x.start, this.y.start, this.x.end, this.y.end];
  }

  get isZoomedIn() {
    return [0, 1].some((i) => this.box[i + 2] - this.box[i] < 0.99 * (this.whole[i + 2] - this.whole[i]));
  }

  /** Show a box times a factor, at one scale across and down. */
  show([left, bottom, right, top], factor = 1, least = 0) {
    const { clientWidth, clientHeight } = this.element;
    if (!clientWidth || !clientHeight) return;
    const aspect = clientWidth / clientHeight;
    const half = Math.max(factor * Math.max(right - left, (top - bottom) * aspect), least) / 2;
    const [x, y] = [(left + right) / 2, (bottom + top) / 2];
    this.x.setv({ start: x - half, end: x + half });
    this.y.setv({ start: y - half / aspect, end: y + half / aspect });
  }

  showAll() {
    this.show(this.whole, 1.01);
  }

  onChange(react) {
    for (const range of [this.x, this.y]) range.change.connect(react);
  }
}

/** One map. */
class Panel {
  layers = [];
  level = 0;
  chosen = [];

  constructor(figure, canvas, ground, viewport) {
    Object.assign(this, { figure, canvas, ground, viewport });
    this.picture = new OffscreenCanvas(canvas.pixels[1], canvas.pixels[0]);
    this.sources = {};
    for (const [name, data] of Object.entries({ cells: { image: [] }, ...new Glyphs() })) {
      this.sources[name] = new Bokeh.ColumnDataSource({ data });
    }
    const north = figure.querySelector(".north");
    if (canvas.north === null) north.remove();
    north.style.rotate = `${canvas.north}deg`;
    for (const type of ["pointermove", "pointerdown"]) figure.addEventListener(type, (event) => this.point(event));
    figure.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") figure.querySelector(".pointer").hidden = true;
    });
  }

  async show() {
    // Without Ctrl, the wheel scrolls the page.
    const zoom = new Bokeh.WheelZoomTool({ modifiers: { ctrl: true }, maintain_focus: false });
    const plot = Bokeh.Plotting.figure({
      x_range: linkedCopy(this.viewport.x),
      y_range: linkedCopy(this.viewport.y),
      x_axis_type: null,
      y_axis_type: null,
      tools: [new Bokeh.PanTool(), zoom],
      active_scroll: zoom,
      toolbar_location: null,
      context_menu: null,
      sizing_mode: "stretch_both",
      min_border: 0,
      outline_line_color: null,
      lod_threshold: null,
    });
    const { pixels, step, cell } = this.canvas;
    const [across, up] = [pixels[1] * step * cell[0], pixels[0] * step * cell[1]];
    const { cells, areas, lines, dots, labels } = this.sources;
    plot.image_rgba({
      source: cells,
      ...fields("image"),
      x: Math.min(across, 0),
      y: Math.min(up, 0),
      dw: Math.abs(across),
      dh: Math.abs(up),
      origin: `${up < 0 ? "top" : "bottom"}_${across > 0 ? "left" : "right"}`,
    });
    const stroke = fields("xs", "ys", "line_color:line", "line_width:width");
    plot.patches({ source: areas, ...stroke, ...fields("fill_color:fill", "fill_alpha:alpha") });
    plot.multi_line({ source: lines, ...stroke, line_cap: "round", line_join: "round" });
    plot.scatter({ source: dots, ...fields("x", "y", "size", "fill_color:fill", "line_color:line") });
    plot.text({
      source: labels,
      ...fields("x", "y", "text"),
      text_align: "center",
      text_baseline: "middle",
      text_font_size: "12px",
      text_font_style: "bold",
      text_color: "#7a1410",
      background_fill_color: "#ffffffd0",
      padding: 2,
      border_radius: 3,
    });
    this.view = await showPlot(plot, this.figure);
  }

  /** The metres that a screen pixel covers. */
  get metres() {
    return (this.viewport.x.end - this.viewport.x.start) / this.figure.clientWidth;
  }

  setLayers(layers, level) {
    Object.assign(this, { layers, level });
    const pixels = new ImageData(paintCells(this.ground, layers, level), this.picture.width);
    this.picture.getContext("2d").putImageData(pixels, 0, 0);
    this.draw();
  }

  draw() {
    this.drawCells();
    const marked = { shapes: { parts: this.chosen }, style: "outline" };
    const chosen = [
      { ...marked, classes: [[0, "white"]], width: 6 },
      { ...marked, classes: [[0, CHOSEN]], width: 3 },
    ];
    const glyphs = drawShapes([...this.layers, ...chosen], this.level, this.viewport, this.metres);
    for (const [name, data] of Object.entries(glyphs)) this.sources[name].data = data;
    // A finger moves the page, until the map is zoomed in and has somewhere to go.
    this.view.canvas_view.events_el.style.touchAction = this.viewport.isZoomedIn ? "none" : "pan-y";
  }

  /** Shrink the picture smoothly to the screen's pixels. Bokeh would drop some, and break rivers. */
  drawCells() {
    const { step, cell } = this.canvas;
    const [width, height] = [this.picture.width, this.picture.height].map((size, i) =>
      Math.ceil(size * Math.min((Math.abs(step * cell[i]) * devicePixelRatio) / this.metres, 1)),
    );
    const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    context.imageSmoothingQuality = "high";
    context.drawImage(this.picture, 0, 0, width, height);
    const pixels = new Uint32Array(context.getImageData(0, 0, width, height).data.buffer);
    const { Uint32NDArray } = Bokeh.require("core/util/ndarray");
    this.sources.cells.data = { image: [new Uint32NDArray(pixels, [height, width])] };
  }

  drawScale() {
    const width = this.viewport.x.end - this.viewport.x.start;
    const power = 10 ** Math.floor(Math.log10(width / 4));
    const length = power * [5, 2, 1].find((n) => n === 1 || n * power <= width / 4);
    const [bar, { unit }] = [this.figure.querySelector(".scale"), this.canvas];
    const isLong = unit === "m" && length >= 1000;
    bar.style.width = `${(100 * length) / width}%`;
    bar.textContent = isLong ? `${formatNumber(length / 1000)} km` : `${formatNumber(length)} ${unit}`;
  }

  /** Tell the place under the pointer, and what is there. */
  point(event) {
    const [box, frame] = [this.figure.querySelector(".pointer"), this.figure.getBoundingClientRect()];
    const [left, top] = [event.clientX - frame.left, event.clientY - frame.top];
    const [x, y] = [this.viewport.x.start + left * this.metres, this.viewport.y.end - top * this.metres];
    const { cell, cells, pixels, step } = this.canvas;
    const [row, column] = [y / cell[1], x / cell[0]];
    const isOnMap = row >= 0 && column >= 0 && row < cells[0] && column < cells[1];
    const isDragging = event.type === "pointermove" && event.buttons > 0;
    box.hidden = !isOnMap || isDragging || Boolean(event.target.closest(".zoom"));
    if (box.hidden) return;
    const pixel = Math.floor(row / step) * pixels[1] + Math.floor(column / step);
    const lines = [...describe(this.layers, x, y, pixel, this.metres), ...tell(this.ground, pixel)];
    box.textContent = [...lines, this.placeName(row, column)].join("\n");
    const beside = (at, size, room) => Math.max(at + 16 + size < room ? at + 16 : at - 12 - size, 0);
    box.style.left = `${beside(left, box.offsetWidth, frame.width)}px`;
    box.style.top = `${beside(top, box.offsetHeight, frame.height)}px`;
  }

  placeName(row, column) {
    const { transform: [a, b, c, d, e, f], inDegrees, unit } = this.canvas;
    if (unit === "cells") return `row ${Math.floor(row)}, column ${Math.floor(column)}`;
    const digits = Math.min(Math.max(Math.ceil(-Math.log10(Math.hypot(a, d))), 0), 12);
    const [x, y] = [a * column + b * row + c, d * column + e * row + f];
    if (!inDegrees) return `x ${x.toFixed(digits)}, y ${y.toFixed(digits)}`;
    const angle = (value, sides) => `${Math.abs(value).toFixed(digits)}° ${sides[Number(value < 0)]}`;
    return `${angle(y, "NS")}, ${angle(x - 360 * Math.round(x / 360), "EW")}`;
  }
}

/** Show the maps, keep them fitted to their frames, and return the viewport and the panels. */
async function showMaps({ canvas, grounds }) {
  const figures = [...document.querySelectorAll(".panel")];
  const viewport = new Viewport(canvas, figures[0].querySelector(".plot"));
  const [left, bottom, right, top] = viewport.whole;
  document.getElementById("atlas").style.setProperty("--aspect", (right - left) / (top - bottom));
  viewport.showAll();
  const panels = figures.map((figure, i) => new Panel(figure, canvas, grounds[i], viewport));
  await Promise.all(panels.map((panel) => panel.show()));

  let timer;
  viewport.onChange(() => {
    panels.forEach((panel) => panel.drawScale());
    clearTimeout(timer);
    timer = setTimeout(() => panels.forEach((panel) => panel.draw()), SETTLE_MS);
  });
  panels.forEach((panel) => panel.drawScale());
  new ResizeObserver(() => {
    const middle = (viewport.y.start + viewport.y.end) / 2;
    if (viewport.isZoomedIn) viewport.show([viewport.x.start, middle, viewport.x.end, middle]);
    else viewport.showAll();
  }).observe(viewport.element);
  for (const button of document.querySelectorAll("[data-zoom]")) {
    const factor = Number(button.dataset.zoom);
    button.addEventListener("click", () => (factor ? viewport.show(viewport.box, factor) : viewport.showAll()));
  }
  return { viewport, panels };
}
