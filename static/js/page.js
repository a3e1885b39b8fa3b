// What every page has.
import "./live.js";
import "./requests.js";
import "./sending.js";
import { whenShown } from "./restoring.js";

// Back may refill a field inside a folded section, and it must not act unseen.
whenShown((cameBack) => {
  for (const field of cameBack ? document.querySelectorAll("form details :is(input, select)") : []) {
    if (isChanged(field)) field.closest("details").open = true;
  }
});

function isChanged(field) {
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
  return field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

document.querySelector("form[data-send-at-once]")?.submit();
