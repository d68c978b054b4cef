// The charts of figures against the rain or the sea level.

/** Show one chart, and return a function that moves its dot to a stop. */
async function showChart(figure, charts, { values, before, unit }) {
  const x = charts.stops;
  const source = new Bokeh.ColumnDataSource({ data: { x, y: values, before: before ?? values } });
  const span = x.at(-1) - x[0];
  const plot = Bokeh.Plotting.figure({
    x_range: [x[0], x.at(-1) + 0.02 * span],
    y_range: [0, 1.08 * Math.max(...values, ...(before ?? [])) || 1],
    x_axis_label: `${charts.name} (${charts.unit})`,
    tools: [],
    toolbar_location: null,
    context_menu: null,
    sizing_mode: "stretch_both",
    outline_line_color: null,
  });
  const [font, soft] = [getComputedStyle(figure).fontFamily, "#5a6876"];
  for (const axis of [...plot.xaxes, ...plot.yaxes]) {
    axis.setv({
      axis_line_color: null,
      major_tick_line_color: null,
      minor_tick_line_color: null,
      major_label_text_color: soft,
      major_label_text_font: font,
      major_label_text_font_size: "12px",
      axis_label_text_color: soft,
      axis_label_text_font: font,
      axis_label_text_font_style: "normal",
      formatter: new Bokeh.NumeralTickFormatter({ format: "0,0.[0000]" }),
    });
  }
  if (!unit) plot.yaxes[0].ticker.min_interval = 1;
  plot.xgrid.grid_line_color = null;
  plot.ygrid.grid_line_color = "#e4e9ee";
  for (const location of charts.marks) {
    plot.add_layout(new Bokeh.Span({ location, dimension: "height", line_color: soft, line_dash: [3, 4] }));
  }
  plot.varea({ source, ...fields("x", "y2:y"), y1: 0, fill_color: "#0668bd", fill_alpha: 0.1 });
  if (before) plot.line({ source, ...fields("x", "y:before"), line_color: "#98a4b0", line_width: 2.2 });
  const line = plot.line({ source, ...fields("x", "y"), line_color: "#0668bd", line_width: 2.2, line_join: "round" });
  const tooltips = `${before ? "@before{0,0} → " : ""}@y{0,0.[000]} ${unit} at @x{0,0.[00]} ${charts.unit}`;
  plot.add_tools(new Bokeh.HoverTool({ renderers: [line], mode: "vline", tooltips }));
  const dot = new Bokeh.ColumnDataSource({ data: { x: [], y: [] } });
  plot.scatter({ source: dot, ...fields("x", "y"), size: 11, fill_color: "#ff7a00", line_color: "white", level: "overlay" });
  await showPlot(plot, figure);
  return (stop) => (dot.data = { x: x.slice(stop, stop + 1), y: values.slice(stop, stop + 1) });
}

/** Show a row of charts, if the page has it. Returns its name, and what moves its dots. */
async function showCharts(charts) {
  const figures = document.querySelectorAll(`.charts[data-name="${charts.name}"] .chart`);
  const shown = [...figures].map((figure, i) => showChart(figure, charts, charts.plots[i]));
  return [charts.name, await Promise.all(shown)];
}
