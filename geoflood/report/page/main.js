// Connect the controls to the maps and the charts.

const LEAST_VIEW = 160; // pixels of the map across, around a chosen row

Bokeh.logger.set_level("warn");
const data = await loadData();
const { viewport, panels } = await showMaps(data);
const dots = new Map(await Promise.all(data.charts.map(showCharts)));
const [radios, sliders, legends] = [".views input", ".slider", ".legend"].map((selector) => [
  ...document.querySelectorAll(selector),
]);
const ranges = sliders.map((slider) => slider.querySelector("input"));
let view;

function update() {
  const slider = data.sliders[view.slider];
  const stop = Number(ranges[view.slider]?.value);
  const layers = view.panels.flat();
  const shown = new Set();
  for (const legend of legends) {
    legend.hidden = !layers.some((layer) => layer.title === legend.dataset.title);
    if (legend.querySelector("input").checked) shown.add(legend.dataset.title);
  }
  sliders.forEach((element, i) => {
    const at = Number(ranges[i].value);
    const isIdle = Boolean(view.text) && view.stop === null; // no place of it matches the view
    element.hidden = i !== view.slider;
    element.classList.toggle("idle", isIdle);
    element.querySelector("output").value = isIdle ? "varies" : data.sliders[i].labels[at];
    ranges[i].setAttribute("aria-valuetext", data.sliders[i].labels[at]);
    dots.get(data.sliders[i].name).forEach((move) => move(at));
  });
  const text = view.text || `${slider.name} ${slider.labels[stop]}: ${slider.texts[stop]}`;
  document.getElementById("figures").textContent = text;
  panels.forEach((panel, i) => {
    panel.setLayers(view.panels[i].filter((layer) => shown.has(layer.title)), slider?.stops[stop]);
  });
}

function select(index) {
  view = data.views[index];
  radios[index].checked = true;
  if (view.text && view.slider !== null && view.stop !== null) ranges[view.slider].value = view.stop;
  update();
}

radios.forEach((radio, index) => radio.addEventListener("change", () => select(index)));
legends.forEach((legend) => legend.addEventListener("change", update));
ranges.forEach((range, i) => {
  const own = data.views.findIndex((each) => each.slider === i && !each.text);
  range.value = data.views[own].stop;
  range.addEventListener("input", () => select(own));
});
connectTables((shapes, owner) => {
  const parts = data.arrays[shapes].parts.filter((part) => part.owner === owner);
  if (!parts.length) return;
  const box = parts.reduce((all, part) => extend(all, part.box), [...parts[0].box]);
  const least = Math.min(LEAST_VIEW * data.canvas.step * Math.abs(data.canvas.cell[0]), extent({ box: viewport.whole }) / 2);
  for (const panel of panels) panel.chosen = parts;
  viewport.show(box, 1.8, least);
  update();
  document.getElementById("atlas").scrollIntoView({ behavior: "smooth", block: "center" });
});
select(data.first);
document.body.dataset.ready = "";
