// Fetches the page's figures, draws each as it comes into view, and again when the run moves on.
import { clearFailure, request, showFailure } from "./requests.js";
import { followTree } from "./tree_keys.js";

const holder = document.querySelector("[data-charts]");
const options = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]], doubleClick: "autosize" };
const query = new URLSearchParams(holder.dataset.query);
const charts = [...holder.querySelectorAll("[data-figure]")];
const seen = new Set(charts.slice(0, 1));
let figures = {};
let revision;
let requests = 0;
let drawing = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

// One at a time, with a pause in which the page is painted and answers the user.
function schedule(chart) {
  const pause = () => new Promise((resolve) => setTimeout(resolve, 50));
  drawing = drawing.then(() => draw(chart)).catch(reportError).then(pause);
}

async function refresh() {
  const [number, address] = [++requests, holder.dataset.charts];
  const fetched = await request(`${address}?${query}`).then(JSON.parse).catch((failure) => failure);
  if (number !== requests) return;
  if (fetched instanceof Error) {
    revision = undefined;
    return showFailure(fetched, address);
  }
  clearFailure(address);
  figures = fetched;
  seen.forEach(schedule);
}

async function draw(chart) {
  const figure = figures[chart.dataset.figure];
  const text = JSON.stringify(figure);
  if (!figure || text === chart.drawn) return;
  const first = !chart.drawn;
  chart.drawn = text;
  if ("shown" in figure) sizeTree(chart, figure);
  else if (figure.height) chart.style.height = `${(figure.layout.height = figure.height)}px`;
  await Plotly.react(chart, structuredClone(figure.data), structuredClone(figure.layout), options);
  if ("shown" in figure) followTree(chart, figure, holder.dataset.trials, unfold);
  if (!first) return;
  chart.on("plotly_click", ({ points }) => follow(points[0]));
  if (figure.focus) scrollToFocus(chart, figure);
}

function sizeTree(chart, figure) {
  chart.style.minWidth = `${figure.width ?? 0}px`;
  chart.style.height = `${Math.max(figure.height ?? 540, 300)}px`;
  // Folding or unfolding moves every point, so only then is the zoom given up.
  figure.layout.uirevision = `kept ${query}`;
  figure.layout.height = chart.clientHeight;
  figure.layout.width = chart.clientWidth;
  const button = document.getElementById("whole-tree");
  button.hidden = figure.shown === figure.trials && !query.has("whole");
  button.textContent = query.has("whole") ? "Show the best one's line" : `Show all ${figure.trials.toLocaleString("en")}`;
}

function scrollToFocus(chart, { focus: { x: [x], y: [y] } }) {
  const { layout } = chart;
  const share = (value, [from, to]) => (value - from) / (to - from);
  const frame = chart.parentElement;
  frame.scrollLeft = share(x, layout.xaxis.range) * chart.clientWidth - frame.clientWidth * 0.8;
  frame.scrollTop = (1 - share(y, layout.yaxis.range)) * chart.clientHeight - frame.clientHeight / 2;
}

function follow({ customdata, data }) {
  if (customdata === undefined || !holder.dataset.trials) return;
  if (data.meta !== "open") return void (location.href = `${holder.dataset.trials}${customdata}/`);
  unfold(customdata);
}

function unfold(trial) {
  query.append("open", trial);
  refresh();
}

function refreshIfMoved() {
  const now = document.getElementById("state")?.dataset.revision ?? "";
  if (now !== revision) refresh();
  revision = now;
}

holder.addEventListener("click", ({ target }) => {
  if (target.id === "whole-tree") {
    query.has("whole") ? query.delete("whole") : query.set("whole", "true");
    refresh();
  } else if (target.dataset.save) {
    const chart = target.closest(".card").querySelector("[data-figure]");
    const size = { width: chart.clientWidth, height: chart.clientHeight, scale: target.dataset.save === "png" ? 3 : 1 };
    Plotly.downloadImage(chart, { format: target.dataset.save, filename: `mednas-${holder.dataset.fileName}-${chart.dataset.figure}`, ...size });
  }
});

const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    seen.add(target);
    if (target.dataset.figure in figures) schedule(target);
  }
});
charts.forEach((chart) => watcher.observe(chart));
refreshIfMoved();
for (const name of ["htmx:afterSettle", "htmx:afterOnLoad"]) document.addEventListener(name, refreshIfMoved);
