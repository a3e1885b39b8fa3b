// The picture, with every word about it. All come from one reply, so they cannot disagree.
import { GREY, HOT, paint } from "./painting.js";
import { inWords, WindowControl } from "./windows.js";

const SIDES = { A: "anterior", P: "posterior", R: "right", L: "left", S: "superior", I: "inferior" };
const SPLITS = { train: "training", val: "validation", test: "test" };
const form = document.getElementById("viewer");
const canvas = form.querySelector(".screen canvas");
const part = (id) => document.getElementById(id);
const { base, overlay, opacity, outline, zoom } = form.elements;
let slice = null;
let windows = [];
let voxelAt = () => null;
let pointer = null;

export const screenState = () => ({ base: base.value, overlay: overlay.value, windows: windows.map((each) => each.state) });

// `kept` is what `screenState` gave before the page was left.
export function show(next, kept) {
  slice = next;
  if (!windows.length) offerLayers(kept);
  for (const letter of form.querySelectorAll("[data-side]")) {
    const side = slice.sides?.[letter.dataset.side];
    Object.assign(letter, { textContent: side ?? "", title: side ? `The patient's ${SIDES[side]}` : "" });
  }
  part("viewer-message").textContent = "";
  describe();
  redraw();
}

export function showNothing(message) {
  [slice, voxelAt] = [null, () => null];
  canvas.getContext("2d").reset();
  for (const words of [part("shown"), ...form.querySelectorAll("[data-side], [data-about]")]) words.textContent = "";
  part("viewer-message").textContent = message;
  showValue();
}

function offerLayers(kept) {
  const { layers } = slice;
  const options = () => layers.map(({ name }, index) => new Option(name, index));
  base.append(...options());
  overlay.append(new Option("Nothing", ""), ...options());
  // Function goes over anatomy.
  const pet = layers.length > 1 ? layers.findIndex(({ name, unit }) => unit === "SUV" || /\b(PET|PT|SPECT)\b/i.test(name)) : -1;
  const ct = layers.findIndex(({ name, unit }) => unit === "HU" || /\bCT\b/i.test(name));
  base.value = kept.base || (ct >= 0 ? ct : pet === 0 ? 1 : 0);
  overlay.value = kept.base ? kept.overlay : pet >= 0 ? pet : "";
  part("layers").hidden = layers.length < 2;
  windows = layers.map((layer, index) => new WindowControl(layer, layers.length === 1, kept.windows?.[index]));
  part("windows").replaceChildren(...windows.map((each) => each.element));
}

function describe() {
  const { scan, mask_slices: marked, slices, notes } = slice;
  const structures = scan.structures.length ? ` (${scan.structures.join(", ")})` : "";
  const facts = [
    `label ${scan.label}`,
    `${SPLITS[scan.split]} split`,
    scan.group && `patient ${scan.group}`,
    scan.mask ? `mask ${scan.mask}${structures}${slices > 1 && marked ? `, on slices ${marked.join(" to ")}` : ""}` : "no mask",
    ...notes,
  ];
  const name = Object.assign(document.createElement("strong"), { textContent: scan.file });
  const words = facts.filter(Boolean).map((fact) => ` · ${fact}`).join("");
  // A screen reader would otherwise read it out again at every slice.
  if (part("shown").textContent !== scan.file + words) part("shown").replaceChildren(name, words);
}

export function redraw() {
  if (!slice) return;
  windows.forEach(({ element }, index) => (element.hidden = ![base.value, overlay.value].includes(String(index))));
  const coat = (index, colours, opacity) => {
    const layer = slice.layers[index];
    return { layer, colours, opacity, window: windows[index].apply(layer, colours) };
  };
  const coats = overlay.value === base.value ? [coat(base.value, HOT, 1)] : [coat(base.value, GREY, 1)];
  if (overlay.value && overlay.value !== base.value) coats.push(coat(overlay.value, HOT, opacity.valueAsNumber));
  voxelAt = paint(canvas, slice, coats, { zoom: zoom.checked, outlined: outline.checked });
  showValue();
}

function showValue() {
  const voxel = pointer && voxelAt(pointer);
  if (!voxel) return void (part("pointed").textContent = slice ? "Point at the picture to read a value." : "");
  const index = voxel[0] * slice.shape[1] + voxel[1];
  const values = slice.layers.map(({ name, unit, channels, values }) => {
    const value = channels === 1 ? inWords(values[index], unit) : `RGB ${[...values.subarray(3 * index, 3 * index + 3)].map((each) => inWords(each)).join(", ")}`;
    return slice.layers.length > 1 ? `${name} ${value}` : value;
  });
  // In the file's own pixels, as a crop box takes them.
  const [y, x] = voxel.map((place, axis) => Math.floor((place * slice.size[axis]) / slice.shape[axis]));
  part("pointed").textContent = `${values.join(" · ")} at x ${x}, y ${y}${slice.mask?.[index] ? ", in the mask" : ""}`;
}

for (const name of ["pointermove", "pointerdown", "pointerleave"]) {
  canvas.addEventListener(name, (event) => {
    // A finger leaves as soon as it is lifted, and its value should stay.
    if (name !== "pointerleave") pointer = { offsetX: event.offsetX, offsetY: event.offsetY };
    else if (event.pointerType === "mouse") pointer = null;
    showValue();
  });
}
new ResizeObserver(redraw).observe(canvas);
