// Parts of a page that refresh themselves: those whose `hx-trigger` says "every".
import { isSending } from "./sending.js";

const LONGEST_PRESS = 10_000; // in ms, should its end go unreported
const CLICK_DELAY = 200;
let pressedUntil = 0;
let isGone = false;

const isLive = ({ requestConfig }) => /\bevery\b/.test(requestConfig.elt.getAttribute("hx-trigger"));

// A browser drops a click whose button was replaced between press and release.
for (const [name, time] of [["pointerdown", LONGEST_PRESS], ["pointerup", CLICK_DELAY], ["pointercancel", 0]]) {
  addEventListener(name, () => (pressedUntil = performance.now() + time), { capture: true });
}
for (const [name, time] of [["keydown", LONGEST_PRESS], ["keyup", CLICK_DELAY]]) {
  addEventListener(name, ({ key }) => key === " " && (pressedUntil = performance.now() + time), { capture: true });
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (isLive(event.detail) && (isGone || document.hidden)) event.preventDefault();
});

// The next refresh makes up for a reply that is dropped here.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (isLive(event.detail) && (isSending() || performance.now() < pressedUntil)) event.preventDefault();
});

document.addEventListener("htmx:responseError", ({ detail }) => {
  if (!isLive(detail) || detail.xhr.status !== 404) return;
  isGone = true;
  for (const part of document.querySelectorAll("main > :not(#failure)")) part.inert = true;
});
