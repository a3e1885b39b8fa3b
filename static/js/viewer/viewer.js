// Choosing the scan and the slice, and fetching them.
import { request } from "../requests.js";
import { unpacked } from "./painting.js";
import { redraw, screenState, show, showNothing } from "./screen.js";

const TYPING_PAUSE = 200;
const WHEEL_STEP = 40; // a touchpad sends many small moves, and a mouse one large one for each notch
const form = document.getElementById("viewer");
const screen = form.querySelector(".screen");
const { search, label, split, scan, axis, slice, outline, zoom, opacity, earlier, later } = form.elements;
const { version } = form.dataset;
const memory = `viewer ${form.dataset.key} ${version}`;
const kept = JSON.parse(sessionStorage.getItem(memory)) ?? {};
const keptFields = [search, label, split, axis, outline, zoom, opacity];
const property = (field) => (field.type === "checkbox" ? "checked" : "value");
let page = 1;
let wantedSlice = kept.slice ?? ""; // empty lets the server choose the most telling one
let listing = null; // cancels the request for the list
let isFetching = false;
let shownAddress = null;

const address = (route, query) => `${route}?${new URLSearchParams({ version, ...query })}`;
const wantedAddress = () => scan.value && address(form.dataset.slices, { scan: scan.value, axis: axis.value, slice: wantedSlice });

// The chosen scan stays if the new list has it. Otherwise the one at `place` is shown.
async function list(wantedPage, place = 0) {
  listing?.abort();
  const { signal } = (listing = new AbortController());
  const query = { search: search.value, label: label.value, split: split.value, page: wantedPage };
  let found;
  try {
    found = JSON.parse(await request(address(form.dataset.scans, query), { signal }));
  } catch (failure) {
    if (!signal.aborted) document.getElementById("listed").textContent = failure.message;
    return;
  }
  page = found.page;
  const chosen = scan.length ? scan.value : kept.scan;
  scan.replaceChildren(...found.scans.map((each) => Object.assign(new Option(shortened(each), each.number), { title: each.file })));
  scan.value = (found.scans.find(({ number }) => String(number) === chosen) ?? found.scans.at(place))?.number;
  const [first, last, count] = [found.first, found.first + found.scans.length - 1, found.count].map((each) => each.toLocaleString("en"));
  document.getElementById("listed").textContent = found.pages > 1 ? `${first} to ${last} of ${count}` : `${count} found`;
  [earlier.hidden, later.hidden] = [page === 1, page === found.pages];
  changeScan(scan.value === chosen ? wantedSlice : "");
}

// Paths differ at their ends, which a narrow list would cut off.
const shortened = ({ file, label }) => `${file.length > 28 ? `…${file.slice(-27)}` : file} (${label})`;

function changeScan(firstSlice = "") {
  [wantedSlice, shownAddress] = [firstSlice, null];
  slice.disabled = true;
  document.getElementById("position").value = "";
  showNothing(scan.value ? "Opening…" : "No scan matches.");
  fetchSlice();
}

// One request at a time: a dragged slider would otherwise queue one for every slice that it passes.
async function fetchSlice() {
  const asked = wantedAddress();
  if (isFetching || !asked || asked === shownAddress) return;
  const [askedScan, askedAxis] = [scan.value, axis.value];
  isFetching = true;
  const reply = await request(asked).then(JSON.parse).catch((failure) => failure);
  isFetching = false;
  if (scan.value === askedScan && axis.value === askedAxis) {
    if (reply instanceof Error) return showNothing(reply.message);
    arrive(reply);
  }
  fetchSlice();
}

function arrive(reply) {
  for (const layer of reply.layers) layer.values = unpacked(layer.values, layer.dtype);
  reply.mask &&= unpacked(reply.mask, "uint8");
  wantedSlice ||= reply.slice;
  shownAddress = address(form.dataset.slices, { scan: scan.value, axis: axis.value, slice: reply.slice });
  Object.assign(slice, { disabled: false, max: reply.slices, value: wantedSlice });
  document.getElementById("position").value = `${reply.slice} of ${reply.slices}`;
  show(reply, kept);
  remember();
}

function remember() {
  if (!shownAddress) return;
  const fields = Object.fromEntries(keptFields.map((field) => [field.name, field[property(field)]]));
  sessionStorage.setItem(memory, JSON.stringify({ fields, page, scan: scan.value, slice: wantedSlice, ...screenState() }));
}

function moveSlice(steps) {
  if (slice.disabled) return;
  slice.valueAsNumber += steps;
  wantedSlice = slice.value;
  fetchSlice();
}

function moveScan(steps) {
  const place = scan.selectedIndex + steps;
  if (place >= 0 && place < scan.length) {
    scan.selectedIndex = place;
    changeScan();
  } else if (place < 0 && !earlier.hidden) list(page - 1, -1);
  else if (place >= 0 && !later.hidden) list(page + 1);
}

let typing;
form.addEventListener("input", ({ target }) => {
  if (target === slice) return moveSlice(0);
  if (target === scan || target === axis) return changeScan();
  if ([search, label, split].includes(target)) {
    clearTimeout(typing);
    typing = setTimeout(() => list(1), target === search ? TYPING_PAUSE : 0);
    return;
  }
  redraw();
  remember();
});
form.addEventListener("submit", (event) => event.preventDefault());
earlier.addEventListener("click", () => list(page - 1));
later.addEventListener("click", () => list(page + 1));

const hasSlices = !slice.closest("[hidden]");
screen.addEventListener("keydown", (event) => {
  const slices = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 }[event.key];
  const scans = { ArrowRight: 1, ArrowLeft: -1, ...(hasSlices ? {} : { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  if (event.altKey || event.metaKey || !(scans || (slices && hasSlices))) return;
  event.preventDefault();
  scans ? moveScan(scans) : moveSlice(slices);
});

let wheeled = 0;
function turnWheel(event) {
  if (event.ctrlKey) return; // the browser's zoom
  event.preventDefault();
  wheeled += event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : Math.sign(event.deltaY) * WHEEL_STEP;
  if (Math.abs(wheeled) < WHEEL_STEP) return;
  moveSlice(-Math.sign(wheeled));
  wheeled = 0;
}
if (hasSlices) screen.addEventListener("wheel", turnWheel, { passive: false });

for (const field of kept.fields ? keptFields : []) field[property(field)] = kept.fields[field.name];
list(kept.page ?? 1);
