// The genealogy by keyboard: one link, which the arrow keys move from network to network.
const cursor = document.getElementById("tree-cursor");
let tree = null; // the chart, its nodes by number, and how to open and unfold one
let current = null;

export function followTree(chart, figure, trialsAddress, unfold) {
  const nodes = new Map();
  const folded = new Set(figure.data.find(({ meta }) => meta === "open").customdata);
  for (const { customdata, x, y, hovertext } of figure.data.filter((trace) => trace.hovertext)) {
    customdata.forEach((number, index) => {
      nodes.set(number, { number, x: x[index], y: y[index], html: hovertext[index], parent: figure.parents[number], isFolded: folded.has(number) });
    });
  }
  const isNew = !tree;
  tree = { chart, nodes, trialsAddress, unfold };
  if (isNew) chart.on("plotly_relayout", place);
  // It waits on the best network until someone moves it.
  const hasMoved = document.activeElement === cursor && nodes.has(current?.number);
  current = nodes.get(hasMoved ? current.number : figure.focus?.trial) ?? nodes.values().next().value;
  place();
}

function place() {
  cursor.hidden = !current;
  if (!current) return;
  const { xaxis, yaxis } = tree.chart._fullLayout;
  // A node that is zoomed out of view is shown at the edge.
  const pixels = (axis, value) => `${axis._offset + Math.min(Math.max(axis.l2p(value), 0), axis._length)}px`;
  Object.assign(cursor.style, { left: pixels(xaxis, current.x), top: pixels(yaxis, current.y) });
  const words = new DOMParser().parseFromString(current.html.replaceAll("<br>", "; "), "text/html").body.textContent;
  cursor.ariaLabel = `${words}.${current.isFolded ? " The right arrow shows more of its children." : ""}`;
  cursor.href = `${tree.trialsAddress}${current.number}/`;
  if (document.activeElement === cursor) document.getElementById("tree-node").textContent = cursor.ariaLabel;
}

function neighbour(key) {
  const nearest = (fits) => [...tree.nodes.values()].filter(fits).sort((a, b) => Math.abs(a.y - current.y) - Math.abs(b.y - current.y))[0];
  return {
    ArrowLeft: () => tree.nodes.get(current.parent),
    ArrowRight: () => (current.isFolded ? tree.unfold(current.number) : nearest(({ parent }) => parent === current.number)),
    ArrowUp: () => nearest(({ x, y }) => x === current.x && y > current.y),
    ArrowDown: () => nearest(({ x, y }) => x === current.x && y < current.y),
  }[key]();
}

cursor?.addEventListener("focus", place);
cursor?.addEventListener("keydown", (event) => {
  if (!event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
  event.preventDefault();
  current = neighbour(event.key) ?? current;
  place();
  cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
});
