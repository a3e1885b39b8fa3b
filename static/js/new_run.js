// Each empty field of the search form shows the value that the chosen method gives it.
import { whenShown } from "./restoring.js";

const form = document.getElementById("run-form");
const presets = JSON.parse(document.getElementById("preset-values").textContent);

function showPresetValues() {
  for (const [name, value] of Object.entries(presets[form.elements.preset.value])) {
    const field = form.elements[name];
    if (field.options) field.options[0].textContent = `${value} (default)`;
    else field.placeholder = value;
  }
}

form.elements.preset.addEventListener("change", showPresetValues);
whenShown(showPresetValues);
