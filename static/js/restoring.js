// After Back, a browser refills a page's fields and tells no script. So whatever is derived from
// a field is drawn through `whenShown`, which runs after the refill.
const updates = [];

export const whenShown = (update) => updates.push(update);

addEventListener("pageshow", ({ persisted }) => {
  const cameBack = persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  for (const update of updates) update(cameBack);
  // The same, for parts that htmx fills: they name these events in `hx-trigger`.
  document.dispatchEvent(new Event("page:shown"));
  if (cameBack) document.dispatchEvent(new Event("page:restored"));
});
