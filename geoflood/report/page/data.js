// Unpack the page's data: the reverse of packing.py and shapes.py.

const ENDLESS = 1e300;
const [POINT, LINE, RING, HOLE] = [0, 1, 2, 3];
const ARRAY_TYPES = { uint8: Uint8Array, uint16: Uint16Array, int32: Int32Array };

async function unpack({ type, deflated }) {
  const text = atob(deflated);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const values = new ARRAY_TYPES[type](await new Response(stream).arrayBuffer());
  for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
  return values;
}

/** Return a value for each code: NaN, an edge, or one that lies between two edges. */
function valuesOfCodes(edges) {
  const values = [NaN, -ENDLESS];
  edges.forEach((edge, i) => {
    values.push(edge, i + 1 < edges.length ? (edge + edges[i + 1]) / 2 : ENDLESS);
  });
  return values;
}

/** Return the points, lines and polygons in the map's metres. A NaN goes before each hole. */
function partsOf({ x, y, sizes, kinds, owners, steps }, [dx, dy]) {
  const parts = [];
  let at = 0;
  sizes.forEach((size, path) => {
    const [kind, owner] = [kinds[path], owners[path]];
    if (kind === HOLE) {
      parts.at(-1).xs.push(NaN);
      parts.at(-1).ys.push(NaN);
    } else {
      parts.push({ kind, owner, xs: [], ys: [], box: [Infinity, Infinity, -Infinity, -Infinity] });
    }
    const { xs, ys, box } = parts.at(-1);
    for (const end = at + size; at < end; at++) {
      const [across, up] = [(x[at] / steps) * dx, (y[at] / steps) * dy];
      xs.push(across);
      ys.push(up);
      extend(box, [across, up, across, up]);
    }
  });
  return parts;
}

/** Grow a box of left, bottom, right and top, so that it holds another. */
function extend(box, other) {
  for (const side of [0, 1]) {
    box[side] = Math.min(box[side], other[side]);
    box[side + 2] = Math.max(box[side + 2], other[side + 2]);
  }
  return box;
}

async function loadData() {
  const data = JSON.parse(document.getElementById("data").textContent);
  for (const arrays of data.arrays) {
    for (const [name, each] of Object.entries(arrays)) {
      if (each.deflated) arrays[name] = await unpack(each);
    }
    if (arrays.edges) arrays.byCode = valuesOfCodes(arrays.edges);
    if (arrays.sizes) arrays.parts = partsOf(arrays, data.canvas.cell);
  }
  const layers = [...data.grounds, ...data.views.flatMap((view) => view.panels.flat())];
  for (const layer of layers) {
    for (const name of ["shade", "values", "shapes"]) layer[name] = data.arrays[layer[name]];
  }
  return data;
}

function formatNumber(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: 6 });
}
