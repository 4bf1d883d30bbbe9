// Builds the page. The body gets data-ready once every chart is drawn.

const CHARTS_DRAWN = 24; // of one section; a menu draws any of the rest

async function fillSection(holder, charts, table) {
  for (const chart of charts.slice(0, CHARTS_DRAWN)) {
    await drawChart(holder.appendChild(element("figure", {})), chart, table);
    await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
  }
  const rest = charts.slice(CHARTS_DRAWN);
  if (!rest.length) return;
  const figure = element("figure", {});
  const menu = element(
    "select",
    { ariaLabel: "More charts", onchange: () => drawChart(figure, rest[menu.selectedIndex - 1], table) },
    element("option", { disabled: true, selected: true }, `${rest.length} more charts`),
    ...rest.map((chart) => element("option", {}, `${chart.title} · ${chart.note}`)),
  );
  holder.append(element("p", {}, menu), figure);
}

async function main() {
  const data = (id) => JSON.parse(document.getElementById(id).textContent);
  const table = new ResultsTable(data("table-data"));
  for (const link of document.querySelectorAll("[data-filter]")) {
    link.addEventListener("click", () => table.filter(link.dataset.filter));
  }
  for (const link of document.querySelectorAll("[data-row]")) {
    link.addEventListener("click", () => table.showSamples(table.find(link.dataset.row)));
  }
  await table.showSamples(table.find(document.querySelector("[data-row]")?.dataset.row));
  for (const [name, charts] of Object.entries(data("chart-data"))) {
    if (charts.length) await fillSection(document.querySelector(`#${name} .figures`), charts, table);
  }
  document.body.dataset.ready = "true";
}

main();
