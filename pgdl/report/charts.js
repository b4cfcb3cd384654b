// Draws the page's plots, whose data plots.py describes. Plotly reads tags in its labels, so all text is escaped.
const dark = matchMedia("screen and (prefers-color-scheme: dark)");
const drawn = new Set();
const text = (plain) => String(plain).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const axis = (title, more) => ({
  title: { text: text(title).replace("\n", "<br>"), standoff: 10 }, automargin: true, zeroline: false, gridcolor: "#8883",
  exponentformat: "power", minexponent: 6, ...more,
});
const dotted = (name, x, y) => ({ name, x, y, mode: "lines", hoverinfo: "name", line: { dash: "dot", color: "#888" } });
const bars = (values, bounds) => ({
  arrayminus: bounds.map(([low], n) => values[n] - low), array: bounds.map(([, high], n) => high - values[n]),
  thickness: 1, width: 0,
});

function scatter(figure, plot) {
  const models = tasks[figure.dataset.task], table = document.getElementById(`models-${figure.dataset.task}`);
  const colouring = models.colourings[figure.querySelector("select")?.selectedIndex ?? 0];
  const cells = (row) => [...table.rows[row].cells].slice(0, table.dataset.about).map((cell) => text(cell.textContent));
  const titles = cells(0);
  const hover = (model) => cells(model + 1).map((cell, n) => (n ? `${titles[n]}: ${cell}` : `<b>${cell}</b>`));
  const traces = colouring.groups.map((group, index) => {
    const own = [...models.gaps.keys()].filter((n) => colouring.of_model[n] === index && plot.values[n] !== null);
    const y = own.map((n) => plot.values[n]);
    return {
      x: own.map((n) => models.gaps[n]), y, customdata: own, name: text(group.label), showlegend: !!colouring.name,
      hovertext: own.map((n) => [...hover(n), `${text(plot.title)}: ${+plot.values[n].toPrecision(6)}`].join("<br>")),
      hoverinfo: "text", mode: "markers",
      marker: { size: models.gaps.length > 200 ? 5 : 9, opacity: 0.85, color: group.colour, symbol: group.symbol },
      error_y: plot.bounds.length ? { ...bars(y, own.map((n) => plot.bounds[n])), color: group.colour } : {},
    };
  });
  const ends = [Math.min(...models.gaps) - 1, Math.max(...models.gaps) + 1];
  const type = figure.querySelector("input")?.checked ? "log" : "linear";
  const layout = { xaxis: axis(models.title), yaxis: axis(plot.title, { type }) };
  return [plot.bounds.length ? [...traces, dotted("exact", ends, ends)] : traces, layout];
}

function intervals(figure, plot) {
  const x = plot.intervals.map(([value]) => value), y = [...x.keys()];
  const error_x = bars(x, plot.intervals.map(([, ...bounds]) => bounds));
  const points = { x, y, error_x, mode: "markers", hoverinfo: "x", showlegend: false, marker: { size: 9, color: "#0072b2" } };
  const room = Math.floor(figure.clientWidth / 16), range = [x.length - 0.5, -0.5];
  const ticktext = plot.names.map((name) => text(name.length > room ? `…${name.slice(1 - room)}` : name));
  const layout = { xaxis: axis(plot.title), yaxis: axis("", { tickvals: y, ticktext, range }) };
  return [[points, dotted("chance", [plot.chance, plot.chance], range)], layout];
}

function showModel(figure, model) {
  const row = document.getElementById(`models-${figure.dataset.task}`).rows[model + 1];
  row.closest("details").open = true;
  location.hash = row.id = `model-${figure.dataset.task}-${model}`;
}

function draw(figure) {
  const plot = JSON.parse(figure.querySelector("script").text), chart = figure.querySelector(".chart");
  const [traces, layout] = (plot.names ? intervals : scatter)(figure, plot);
  Plotly.react(chart, traces, {
    ...layout, hovermode: "closest", margin: { t: 10, r: 10, b: 45, l: 50 }, showlegend: true, dragmode: false,
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", maxheight: 0.4 },
    font: { color: dark.matches ? "#c5ccd8" : "#333" }, paper_bgcolor: "#0000", plot_bgcolor: "#0000",
  }, { responsive: true, displayModeBar: false });
  if (!drawn.has(figure) && !plot.names) chart.on("plotly_click", ({ points }) => {
    if (points[0].customdata !== undefined) showModel(figure, points[0].customdata);
  });
  drawn.add(figure);
}

// A page may hold a hundred plots, so each is drawn when it comes near.
const figures = [...document.querySelectorAll("figure")];
const watcher = new IntersectionObserver(
  (seen) => seen.filter((one) => one.isIntersecting && !drawn.has(one.target)).forEach((one) => draw(one.target)),
  { rootMargin: "600px" },
);
for (const figure of figures) {
  watcher.observe(figure);
  figure.addEventListener("change", () => draw(figure));
}
dark.addEventListener("change", () => drawn.forEach(draw));
addEventListener("beforeprint", () => figures.forEach(draw));
