// One guard for all forms: while one is on its way, nothing else is sent.
let busyButton = null; // the button that was pressed, with its own words
let sending = false;

export const isSending = () => sending;

export function beginSending(form, button) {
  sending = true;
  if (!button) return;
  busyButton = { button, words: button.textContent };
  // A button that is truly disabled would be left out of the request, with its value.
  button.ariaDisabled = "true";
  if (form.dataset.busy) button.textContent = form.dataset.busy;
}

export function endSending() {
  if (busyButton) Object.assign(busyButton.button, { ariaDisabled: null, textContent: busyButton.words });
  [sending, busyButton] = [false, null];
}

function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

function guardClick(event) {
  const button = event.target.closest("button");
  if (!button?.matches("form[method=post] button:not([type=button]), [hx-post]")) return;
  // The second half of a double click may land on the next page, such as on Resume after Pause.
  if (sending || event.detail > 1) return ignore(event);
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) ignore(event);
}

addEventListener("click", guardClick, { capture: true });
addEventListener("submit", (event) => sending && ignore(event), { capture: true });
addEventListener("submit", ({ target, submitter, defaultPrevented }) => {
  if (!defaultPrevented && target.getAttribute("method") === "post") beginSending(target, submitter);
});
// The page stays in use after Back, and after the browser's Stop button.
addEventListener("pagehide", endSending);
globalThis.navigation?.addEventListener("navigateerror", endSending);
