// Draws the figures that the server put in the page, and again after each live update.
const options = { responsive: true, displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]] };

function drawCharts() {
  const figures = JSON.parse(document.getElementById("figures").textContent);
  for (const chart of document.querySelectorAll("[data-figure]")) {
    const figure = figures[chart.dataset.figure];
    const text = JSON.stringify(figure);
    if (text === chart.drawn) continue;
    const first = !chart.drawn;
    chart.drawn = text;
    Plotly.react(chart, figure.data, figure.layout, options);
    if (first) chart.on("plotly_click", (event) => openTrial(chart, event.points[0].customdata));
  }
}

function openTrial(chart, number) {
  const trials = chart.closest("[data-trials]");
  if (trials && number !== undefined) location.href = `${trials.dataset.trials}${number}/`;
}

drawCharts();
document.addEventListener("htmx:afterSettle", drawCharts);
