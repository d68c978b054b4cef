// From layers to pixels, to the columns of Bokeh's glyphs, and to the text at the pointer.

const CLEAR = "#ffffff00";
const EDGE = "#262626";
const LEAST_SHAPE = 6; // screen pixels across; a smaller asset is a dot
const REACH = 6; // of the pointer, in screen pixels
const MOST_FILLED = 0.02; // of the terrain; a larger asset would hide the water

/** Return the index of a value's class, or -1. `level` is the slider's. */
function classOf(layer, value, level) {
  if (Number.isNaN(value)) return -1;
  return layer.slides ? Number(value < level) : layer.classes.findIndex(([upper]) => value <= upper);
}

/** Return the hillshade with the layers of cells on it, as RGBA bytes. */
function paintCells(ground, layers, level) {
  const [shade, known] = [ground.shade.codes, ground.values.codes];
  const pixels = new Uint32Array(shade.length);
  for (let i = 0; i < pixels.length; i++) if (known[i]) pixels[i] = 0xff000000 | (shade[i] * 0x010101);
  const bytes = new Uint8ClampedArray(pixels.buffer);
  for (const layer of layers.filter((each) => !each.shapes)) {
    const { codes, byCode } = layer.values;
    const colours = layer.classes.map(([, colour]) => (colour === CLEAR ? null : channels(colour)));
    const ofCode = byCode.map((value) => colours[classOf(layer, value, level)] ?? null);
    for (let i = 0; i < codes.length; i++) {
      const colour = ofCode[codes[i]];
      if (colour === null) continue;
      for (let k = 0, at = 4 * i; k < 3; k++, at++) bytes[at] += ((colour[k] - bytes[at]) * colour[3]) / 255;
      bytes[4 * i + 3] = 255;
    }
  }
  return bytes;
}

/** Return the red, green, blue and opacity of #rrggbb or #rrggbbaa. */
function channels(colour) {
  return colour.padEnd(9, "f").match(/\w\w/g).map((digits) => parseInt(digits, 16));
}

/** The columns of the glyphs that draw shapes. */
class Glyphs {
  areas = { xs: [], ys: [], fill: [], alpha: [], line: [], width: [] };
  lines = { xs: [], ys: [], line: [], width: [] };
  dots = { x: [], y: [], fill: [], line: [], size: [] };
  labels = { x: [], y: [], text: [] };

  add(glyph, row) {
    for (const name in row) this[glyph][name].push(row[name]);
  }

  addDot({ box }, row) {
    this.add("dots", { x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2, ...row });
  }
}

function extent({ box }) {
  return Math.max(box[2] - box[0], box[3] - box[1]);
}

function areaOf(box) {
  return (box[2] - box[0]) * (box[3] - box[1]);
}

function overlap(box, other, margin) {
  return [0, 1].every((i) => box[i] - margin <= other[i + 2] && other[i] <= box[i + 2] + margin);
}

// Each style draws one part. `rank` is the index of its class.
const STYLES = {
  asset(glyphs, part, colour, rank, { metres, whole, crowding }) {
    const { xs, ys, box, kind } = part;
    const isQuiet = rank < 1;
    if (extent(part) < LEAST_SHAPE * metres) {
      const size = Math.max((isQuiet ? 7 : 10) / crowding, isQuiet ? 1.5 : 2.5);
      const faint = isQuiet ? `${EDGE}50` : colour;
      glyphs.addDot(part, size > 3.5 ? { fill: colour, line: EDGE, size } : { fill: faint, line: CLEAR, size });
    } else if (kind === LINE) {
      const width = Math.max((isQuiet ? 2 : 3) / crowding, 1);
      glyphs.add("lines", { xs, ys, line: `${EDGE}b0`, width: width + 1.5 });
      glyphs.add("lines", { xs, ys, line: colour, width });
    } else if (areaOf(box) > MOST_FILLED * areaOf(whole)) {
      glyphs.add("areas", { xs, ys, fill: colour, alpha: 0.25, line: isQuiet ? EDGE : colour, width: 2 });
    } else {
      glyphs.add("areas", { xs, ys, fill: colour, alpha: 1, line: EDGE, width: 0.7 });
    }
  },
  stream(glyphs, { xs, ys }, colour, rank) {
    glyphs.add("lines", { xs, ys, line: colour, width: Math.min(0.5 + 0.5 * rank, 3.5) });
  },
  work(glyphs, part, colour) {
    const { xs, ys } = part;
    if (part.kind === RING) glyphs.add("areas", { xs, ys, fill: colour, alpha: 0.08, line: CLEAR, width: 0 });
    STYLES.outline(glyphs, part, "white", 0, { width: 5 });
    STYLES.outline(glyphs, part, colour, 0, { width: 3 });
  },
  tint(glyphs, { xs, ys }, colour) {
    glyphs.add("areas", { xs, ys, fill: colour, alpha: 0.25, line: CLEAR, width: 0 });
  },
  outline(glyphs, part, colour, rank, { width = 1.4 }) {
    if (part.kind === POINT) glyphs.addDot(part, { fill: colour, line: "white", size: 6 + 2 * width });
    else glyphs.add("lines", { xs: part.xs, ys: part.ys, line: colour, width });
  },
};

/** Return the glyphs of the layers of shapes that lie near the view's box. */
function drawShapes(layers, level, { box, whole }, metres) {
  const glyphs = new Glyphs();
  for (const layer of layers.filter((each) => each.shapes)) {
    const near = layer.shapes.parts.filter((part) => overlap(part.box, box, extent({ box }) / 2));
    const seen = near.filter((part) => overlap(part.box, box, 0));
    const rankOf = ({ owner }) =>
      layer.values ? classOf(layer, layer.values.byCode[layer.values.codes[owner]], level) : 0;
    const ranked = near.map((part) => [rankOf(part), part]).sort(([a], [b]) => a - b);
    // A class shrinks only for itself and those on top of it, so that a few harmed assets stand out.
    const ranks = seen.map(rankOf);
    const counts = layer.classes.map((_, rank) => ranks.filter((each) => each >= rank).length);
    for (const [rank, part] of ranked) {
      const crowding = Math.max(Math.sqrt(((counts[rank] ?? seen.length) * 1500 * metres ** 2) / areaOf(box)), 1);
      const colour = layer.classes[rank]?.[1] ?? layer.unknown;
      STYLES[layer.style](glyphs, part, colour, rank, { metres, whole, crowding, width: layer.width });
    }
    if (layer.shapes.labels) addLabels(glyphs, seen, layer.shapes.labels, box, metres);
  }
  return glyphs;
}

/** Label the first features, where there is room. A label leans towards the view's middle. */
function addLabels(glyphs, parts, labels, view, metres) {
  const placed = [];
  for (const { box, owner } of [...parts].sort((a, b) => a.owner - b.owner)) {
    if (placed.length >= 20 || placed.some((other) => overlap(box, other, 36 * metres))) continue;
    placed.push(box);
    const [x, y] = [0, 1].map((i) => box[i] + 12 * metres * Math.sign(view[i] + view[i + 2] - 2 * box[i]));
    glyphs.add("labels", { x, y, text: labels[owner] });
  }
}

/** Return whether a place is in a polygon, or within `reach` of a point or a line. */
function hits({ xs, ys, kind }, x, y, reach) {
  let isInside = false;
  for (let i = 1; i < xs.length; i++) {
    const [ax, ay, dx, dy] = [xs[i - 1] - x, ys[i - 1] - y, xs[i] - xs[i - 1], ys[i] - ys[i - 1]];
    const along = Math.min(Math.max(-(ax * dx + ay * dy) / (dx * dx + dy * dy || 1), 0), 1);
    if (Math.hypot(ax + along * dx, ay + along * dy) < reach) return true;
    if (ay > 0 !== ay + dy > 0 && ax - (ay * dx) / dy > 0) isInside = !isInside;
  }
  return kind === RING && isInside;
}

/** Return a line on one value of a layer, or nothing if it has none worth telling. */
function tell(layer, index) {
  const { values, says, unit = "", beyond, words } = layer;
  const code = says || words ? values.codes[index] : 0;
  if (!code) return [];
  const { edges, byCode } = values;
  if (words) return [words[classOf(layer, byCode[code])]];
  const [value, below] = [byCode[code], edges[(code >> 1) - 1]];
  if (value === ENDLESS && beyond) return [beyond];
  let text;
  if (value === ENDLESS) text = `over ${formatNumber(below)}`;
  else if (value === -ENDLESS || (below === 0 && value > 0)) text = `under ${formatNumber(edges[code >> 1])}`;
  else text = formatNumber(value < 0 && code % 2 ? edges[code >> 1] : below);
  return [`${says} ${text} ${unit}`.trim()];
}

/** Return the lines on what the layers have at a place, from the top down. */
function describe(layers, x, y, pixel, metres) {
  const lines = [...layers].reverse().flatMap((layer) => {
    if (!layer.shapes) {
      const isZero = layer.values.byCode[layer.values.codes[pixel]] === 0;
      return pixel === null || (isZero && !layer.slides) ? [] : tell(layer, pixel);
    }
    const reach = (part) => (part.kind === RING && extent(part) > 4 * REACH * metres ? 0 : REACH * metres);
    const found = (layer.shapes.names ? layer.shapes.parts : [])
      .filter((part) => overlap(part.box, [x, y, x, y], REACH * metres) && hits(part, x, y, reach(part)))
      .sort((a, b) => extent(a) - extent(b))[0];
    return found ? [layer.shapes.names[found.owner], ...tell(layer, found.owner)] : [];
  });
  return [...new Set(lines)];
}
