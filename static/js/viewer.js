const viewer = document.getElementById("viewer");
const picture = viewer.querySelector("img");
const { scan, axis, slice, position } = viewer.elements;

// One request at a time: a dragged slider would otherwise queue a decode for every slice it passes.
function showSlice() {
  position.value = `${slice.value} of ${slice.max}`;
  const address = `${viewer.action}?${new URLSearchParams(new FormData(viewer))}`;
  if (picture.complete && picture.src !== address) picture.src = address;
}

function showMiddle() {
  slice.max = scan.selectedOptions[0].dataset[axis.value];
  slice.value = Math.ceil(slice.max / 2);
  showSlice();
}

viewer.addEventListener("input", ({ target }) => (target === slice ? showSlice() : showMiddle()));
picture.addEventListener("load", showSlice);
showMiddle();
