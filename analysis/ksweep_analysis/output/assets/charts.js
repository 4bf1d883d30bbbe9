// Draws the charts that report/charts.py describes.

// Okabe and Ito's colours, with grey for their yellow. Symbols tell series apart without colour.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a8a8a"];
const SYMBOLS = [
  ["circle", "●"], ["square", "■"], ["diamond", "◆"], ["triangle-up", "▲"],
  ["triangle-down", "▼"], ["circle-open", "○"], ["square-open", "□"], ["diamond-open", "◇"],
];
const MAX_TICKS = 8;
const MAX_LABELLED_COLUMNS = 12;
const MIN_COLOUR_SPAN = 1.5; // so that noise does not look like a difference
const PLOT_CONFIG = { displayModeBar: false, responsive: true };

function tickText(value, binary) {
  if (binary && value >= 1024) {
    const power = Math.floor(Math.log2(value) / 10);
    return `${value / 1024 ** power}${"KMGTPE"[power - 1]}i`;
  }
  if (value >= 1e15) return value.toExponential(0);
  const [factor, prefix] = value >= 1e4 || value < 1e-4 ? prefixFor(value) : [1, ""];
  return `${Number((value / factor).toPrecision(6))}${prefix}`;
}

// The densest round values between low and high that leave room for their labels.
function logTicks(low, high, binary) {
  const base = binary ? 2 : 10;
  const ladders = binary ? [] : [[1, 1.1, 1.2, 1.3, 1.5, 2, 3, 4, 5, 6, 7, 8, 9], [1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3]];
  const [first, last] = [low, high].map((bound) => Math.floor(Math.log(bound) / Math.log(base)));
  const powers = Array.from({ length: last - first + 2 }, (_, i) => first + i);
  const within = (values) => values.filter((value) => value >= low && value <= high);
  for (const ladder of ladders) {
    const ticks = within(powers.flatMap((power) => ladder.map((step) => step * base ** power)));
    if (ticks.length <= MAX_TICKS) return ticks;
  }
  for (let stride = 1; ; stride++) {
    const ticks = within(powers.filter((power) => power % stride === 0).map((power) => base ** power));
    if (ticks.length <= MAX_TICKS) return ticks;
  }
}

function axisLayout(axis, values = []) {
  const layout = {
    title: { text: literal(axis.title), standoff: 8 },
    automargin: true, gridcolor: "#e6eaef", linecolor: "#9aa5b1", showline: true, zeroline: false,
  };
  if (axis.labels) return { ...layout, type: "category", showgrid: false, showline: false };
  const span = axis.span ?? [];
  if (!axis.log) return { ...layout, rangemode: "tozero", exponentformat: "none", ...(span.length && { range: [0, span[1] * 1.15] }) };
  const shown = [...values, ...span].filter((value) => value > 0);
  const [least, most] = [Math.min(...shown), Math.max(...shown)];
  const room = Math.max((most / least) ** 0.07, most / least < 1.3 ? 1.15 : 1);
  const tickvals = logTicks(least / room, most * room, axis.binary);
  const ticktext = tickvals.map((value) => tickText(value, axis.binary));
  return { ...layout, type: "log", range: [least / room, most * room].map(Math.log10), tickvals, ticktext };
}

function baseLayout(xaxis, yaxis) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1b2430" };
  return { xaxis, yaxis, font, showlegend: false, hovermode: "closest", margin: { l: 62, r: 10, t: 6, b: 44 } };
}

function seriesTrace(series, style, describe) {
  const color = COLOURS[style] ?? "#566271";
  const line = { color, width: 1.6 };
  if (series.roof) return { x: series.x, y: series.y, mode: "lines", line, hoverinfo: "skip" };
  const error_y = series.low && {
    array: series.high.map((high, i) => high - series.y[i]),
    arrayminus: series.low.map((low, i) => series.y[i] - low),
    symmetric: false, color, thickness: 1, width: 0,
  };
  return {
    x: series.x, y: series.y, line, customdata: series.rows, ...(error_y && { error_y }),
    mode: (series.joined ? "lines+markers" : "markers") + (series.names.length ? "+text" : ""),
    // Every other name stands a line higher, clear of its neighbours.
    text: series.names.map((name, i) => literal(name) + (i % 2 ? "<br> " : "")), textposition: "top center", textfont: { size: 11 }, cliponaxis: false,
    marker: { color, symbol: SYMBOLS[style][0], size: series.x.length > 60 ? 4.5 : 6.5 },
    hovertext: series.y.map((y, i) => y !== null && `<b>${digits(y)}</b><br>${literal(i in series.rows ? describe(series.rows[i]) : series.name)}`),
    hoverinfo: "text", connectgaps: true,
  };
}

// One trace, since Plotly is slow with a thousand. A null parts one line from the next.
function crowdTrace({ names, x, lines }) {
  const points = lines.flatMap((line, i) => [...line.flatMap((y, j) => (y === null ? [] : [[x[j], y, literal(names[i])]])), [null, null, ""]]);
  const [xs, ys, hovertext] = [0, 1, 2].map((part) => points.map((point) => point[part]));
  return { x: xs, y: ys, hovertext, hoverinfo: "text+y", mode: "lines", line: { color: "#b4bcc6", width: 0.7, simplify: false } };
}

function pointPlot(chart, names, describe) {
  const traces = chart.series.map((series) => seriesTrace(series, names.indexOf(series.name), describe));
  const values = (...keys) => chart.series.flatMap((series) => keys.flatMap((key) => series[key] ?? []));
  const heights = [...values("y", "low", "high"), ...(chart.parity ? [1] : [])];
  const layout = baseLayout(axisLayout(chart.x, values("x")), axisLayout(chart.y, heights));
  if (chart.crowd) {
    traces.unshift(crowdTrace(chart.crowd));
    layout.yaxis.rangemode = "normal";
  }
  if (chart.marks) {
    layout.xaxis = { ...layout.xaxis, type: "date", rangemode: "normal" };
    layout.yaxis.range = chart.y.span;
    layout.margin.t = 20;
    layout.shapes = chart.marks.map(([x]) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { width: 1, dash: "dot" } }));
    layout.annotations = chart.marks.map(([x, text]) => ({ x, text: literal(text), yref: "paper", y: 1, xanchor: "right", yanchor: "bottom", showarrow: false }));
  }
  if (chart.parity) {
    layout.shapes = [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: 1, y1: 1, line: { width: 1, dash: "dash" } }];
  }
  return [traces, layout];
}

function heatMap(chart) {
  const labelled = Math.max(chart.x.labels.length, chart.y.labels.length) <= MAX_LABELLED_COLUMNS;
  const known = [...chart.cells.flat().filter((cell) => cell !== null), ...chart.cell_span];
  const [least, most] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b)));
  const room = Math.max(Math.sqrt((MIN_COLOUR_SPAN * least) / most), 1);
  const tickvals = logTicks(least / room, most * room, false);
  const trace = {
    type: "heatmap", x: chart.x.labels.map(literal), y: chart.y.labels.map(literal),
    zmin: Math.log10(least / room), zmax: Math.log10(most * room),
    z: chart.cells.map((line) => line.map((cell) => cell && Math.log10(cell))),
    text: chart.cells.map((line) => line.map((cell) => (cell === null ? "" : digits(cell)))),
    colorscale: "Viridis", hoverongaps: false,
    colorbar: { thickness: 10, outlinewidth: 0, tickvals: tickvals.map(Math.log10), ticktext: tickvals.map((value) => tickText(value, false)) },
    hovertemplate: `%{x} × %{y}: %{text} ${chart.cell_unit}<extra></extra>`,
    ...(labelled && { texttemplate: "%{text}", textfont: { size: 11 }, xgap: 1, ygap: 1 }),
  };
  return [[trace], baseLayout(axisLayout(chart.x), axisLayout(chart.y))];
}

function caption(title, note) {
  return [element("b", {}, title), element("small", {}, note)];
}

// Fills `figure` with the chart. `table` describes the row behind a point, and shows its samples.
async function drawChart(figure, chart, table) {
  const names = [...new Set(chart.series.filter((series) => !series.roof).map((series) => series.name))];
  const keys = names.map((name, i) =>
    element("span", {}, element("i", { style: `color: ${COLOURS[i]}` }, SYMBOLS[i][1]), name));
  const plot = element("div", { className: "chart" });
  figure.querySelectorAll(".chart").forEach((old) => Plotly.purge(old));
  figure.replaceChildren(
    element("figcaption", {}, ...caption(chart.title, chart.note)),
    plot,
    element("div", { className: "legend" }, ...(keys.length > 1 || !chart.note.includes(names[0]) ? keys : [])),
  );
  const [traces, layout] = chart.cells ? heatMap(chart) : pointPlot(chart, names, (row) => table.describe(table.find(row)));
  await Plotly.newPlot(plot, traces, layout, PLOT_CONFIG);
  if (!chart.cells && !chart.crowd) plot.on("plotly_click", ({ points }) => table.reveal(table.find(points[0].customdata)));
}

function drawSamples(plot, samples, timeS) {
  const [factor, prefix] = prefixFor(Math.min(samples[0], 1));
  const trace = {
    x: Array.from(samples, (_, i) => i + 1), y: Array.from(samples, (sample) => sample / factor),
    mode: "markers", marker: { color: COLOURS[0], size: 5 }, hoverinfo: "y",
  };
  const yaxis = { ...axisLayout({ title: `${prefix}s per call` }), rangemode: "normal" };
  const layout = baseLayout(axisLayout({ title: "sample, in the order taken" }), yaxis);
  const y = timeS / factor;
  layout.shapes = y > 0 ? [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { width: 1, dash: "dash" } }] : [];
  return Plotly.react(plot, [trace], layout, PLOT_CONFIG);
}
