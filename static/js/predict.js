// The result always belongs to the form as it stands. Any change clears it, and an answer and its
// heat map are asked for with one copy of the form.
import { request } from "./requests.js";
import { whenShown } from "./restoring.js";

const form = document.getElementById("predict");
const result = document.getElementById("answer");
const cleared = document.getElementById("cleared");
const fileName = document.getElementById("chosen");
const prompt = fileName.textContent;
const scanFields = [...form.querySelectorAll(".fields input")]; // mask, structure, box, slices, anyway
const isTick = (field) => field.type === "checkbox";
let asking = null; // cancels the requests for the form as it stands; null until it is sent
let hadScan = false;

const showTemplate = (place, id) => place.replaceChildren(document.getElementById(id).content.cloneNode(true));

function forget() {
  asking?.abort();
  asking = null;
  cleared.hidden = true;
  fileName.textContent = [...form.elements.file.files].map((file) => file.name).join(", ") || prompt;
  showTemplate(result, "no-answer");
}

// What came with the last scan is that patient's. A mask chosen ahead of the first scan stays.
function beginScan() {
  const stale = hadScan ? scanFields.filter((field) => (isTick(field) ? field.checked : field.value)) : [];
  for (const field of stale) Object.assign(field, isTick(field) ? { checked: false } : { value: "" });
  const names = new Intl.ListFormat("en").format(stale.map((field) => (isTick(field) ? "“Answer anyway”" : field.name)));
  Object.assign(cleared, { textContent: `Cleared the last scan’s ${names}.`, hidden: !stale.length });
  hadScan = true;
  if ("atOnce" in form.dataset && form.elements.file.value) form.requestSubmit();
}

async function fill(place, address, body, signal, template) {
  try {
    place.innerHTML = await request(address, { method: "POST", body, signal });
  } catch (failure) {
    if (signal.aborted) return;
    showTemplate(place, template);
    place.querySelector("[data-cause]").textContent = failure.message;
  }
}

async function predict() {
  const body = new FormData(form);
  const { signal } = (asking = new AbortController());
  showTemplate(result, "predicting");
  await fill(result, form.action, body, signal, "predicting-failed");
  if (signal.aborted) return;
  const place = result.querySelector("[data-explain]");
  if (place) await fill(place, place.dataset.explain, body, signal, "explaining-failed");
  else asking = null; // nothing was answered, so Predict may be pressed again
}

// A typed field says "change" only when it is left, which may be after it was sent.
form.addEventListener("input", ({ target }) => target.type !== "file" && forget());

form.addEventListener("change", ({ target }) => {
  if (target.type === "file") forget();
  if (target === form.elements.file) beginScan();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  // Sending the same form again would only add a row to the history.
  if (!asking) predict();
  if (event.submitter) result.scrollIntoView({ block: "nearest" });
});

result.addEventListener("input", ({ target }) => {
  if (!target.dataset.slices) return;
  const figure = target.closest("figure");
  figure.querySelectorAll("[data-slice]").forEach((image, index) => (image.hidden = index !== target.valueAsNumber));
  figure.querySelector("output").value = target.dataset.slices.split(",")[target.value];
});

forget();
// Leaving the page may have cut a request short, or emptied the form.
whenShown((cameBack) => cameBack && forget());
