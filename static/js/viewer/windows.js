// A layer's window: the values that its darkest and its brightest colour stand for.
import { paintBar } from "./painting.js";

const OWN = "Each scan's own range";
const FIXED = "Fixed for all scans";
const PRESETS = {
  SUV: { "0 to 5": [0, 5], "0 to 10": [0, 10], "0 to 20": [0, 20] },
  HU: { "Soft tissue": [-160, 240], Lung: [-1350, 150], Bone: [-450, 1050], Brain: [0, 80] },
};
// Values with a unit mean the same in every patient, so they start on a common scale.
const FIRST_CHOICE = { SUV: "0 to 10", HU: "Soft tissue" };

export const rounded = (value) => Number(Math.abs(value) >= 1000 ? value.toFixed(0) : value.toPrecision(3));
export const inWords = (value, unit) => `${String(rounded(value)).replace("-", "−")}${unit ? ` ${unit}` : ""}`;

export class WindowControl {
  // `kept` is what `state` gave before the page was left.
  constructor({ name, unit }, isAlone, kept) {
    this.element = document.getElementById("window").content.firstElementChild.cloneNode(true);
    const part = (name) => this.element.querySelector(`[data-${name}]`);
    [this.choice, this.low, this.high, this.about] = ["choice", "low", "high", "about"].map(part);
    this.presets = PRESETS[unit] ?? {};
    const title = isAlone ? "Window" : `Window of ${name}`;
    part("title").textContent = title;
    part("unit").textContent = unit ?? "no unit";
    [this.low.ariaLabel, this.high.ariaLabel] = [`${title}: from`, `${title}: to`];
    this.choice.append(...[OWN, FIXED, ...Object.keys(this.presets)].map((text) => new Option(text)));
    this.choice.value = kept?.choice ?? FIRST_CHOICE[unit] ?? OWN;
    this.range = kept?.range;
    this.element.addEventListener("input", ({ target }) => target !== this.choice && this.takeTyped());
  }

  get state() {
    return { choice: this.choice.value, range: this.range };
  }

  takeTyped() {
    const typed = [this.low.valueAsNumber, this.high.valueAsNumber];
    this.choice.value = FIXED;
    if (typed[0] < typed[1]) this.range = typed;
  }

  // Shows the window that now applies to the layer, and gives it.
  apply(layer, colours) {
    const choice = this.choice.value;
    this.range = choice === FIXED ? (this.range ?? layer.window) : (this.presets[choice] ?? layer.window);
    [this.low, this.high].forEach((field, end) => {
      if (field !== document.activeElement) field.value = choice === OWN ? rounded(this.range[end]) : Number(this.range[end].toPrecision(6));
    });
    const isPhotograph = layer.channels === 3 && layer.dtype === "uint8";
    this.element.hidden = isPhotograph;
    const [least, most] = layer.extremes;
    const warning = choice === OWN && layer.dtype !== "uint8" ? " Brightness is scaled to this scan, so it cannot be compared with another's." : "";
    this.about.textContent = `This scan runs from ${inWords(least)} to ${inWords(most, layer.unit)}.${warning}`;
    paintBar(this.element.querySelector("canvas"), colours);
    return isPhotograph ? layer.window : this.range;
  }
}
