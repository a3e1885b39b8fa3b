// Turning a slice's values into a picture.
const ARRAYS = { uint8: Uint8Array, int16: Int16Array, float32: Float32Array };
const OUTLINE = "#00e5ff";
const ZOOM_MARGIN = 0.35;
const SMOOTH_BELOW = 3; // screen pixels to a voxel; beyond it, voxels are shown as they are

export function unpacked(text, dtype) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return new ARRAYS[dtype](bytes.buffer);
}

const clamp = (share) => Math.min(Math.max(share, 0), 1);
const shades = (colourOf) => Array.from({ length: 256 }, (_, shade) => colourOf(shade / 255).map((part) => 255 * clamp(part)));
export const GREY = shades((share) => [share, share, share]);
// Black, red, yellow, white: the usual scale for PET.
export const HOT = shades((share) => [3 * share, 3 * share - 1, 3 * share - 2]);

export function paintBar(canvas, colours) {
  const pixels = Uint8ClampedArray.from(colours.flatMap((colour) => [...colour, 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, colours.length, 1), 0, 0);
}

// Each coat is a layer with its window, its colours and its opacity.
function mixed([rows, columns], coats) {
  const pixels = new Uint8ClampedArray(4 * rows * columns).fill(255);
  for (const { layer: { values, channels }, window: [low, high], colours, opacity } of coats) {
    const shade = (value) => Math.round(255 * clamp((value - low) / (high - low)));
    for (let index = 0; index < rows * columns; index++) {
      const colour = channels === 1 && colours[shade(values[index])];
      for (let part = 0; part < 3; part++) {
        const own = colour ? colour[part] : shade(values[3 * index + part]);
        pixels[4 * index + part] += opacity * (own - pixels[4 * index + part]);
      }
    }
  }
  const picture = new OffscreenCanvas(columns, rows);
  picture.getContext("2d").putImageData(new ImageData(pixels, columns, rows), 0, 0);
  return picture;
}

// Where the slice lies on the canvas, in true proportions: a voxel's size, and the slice's corner.
function placed(canvas, { shape: [rows, columns], pixel_mm: millimetres, mask_box: box }, zoom) {
  const [down, across] = millimetres ?? [1, 1];
  const [left, top, right, bottom] = zoom && box ? box : [0, 0, columns, rows];
  const room = zoom && box ? 1 + 2 * ZOOM_MARGIN : 1;
  const scale = Math.min(canvas.width / ((right - left) * across), canvas.height / ((bottom - top) * down)) / room;
  const [width, height] = [scale * across, scale * down];
  return { width, height, x: (canvas.width - (left + right) * width) / 2, y: (canvas.height - (top + bottom) * height) / 2 };
}

// Along the edges of the voxels, so that it shows exactly which are inside.
function outline(mask, [rows, columns], { x, y, width, height }) {
  const path = new Path2D();
  const inside = (row, column) => row >= 0 && row < rows && column >= 0 && column < columns && mask[row * columns + column] > 0;
  const edge = (row, column, down, across) => {
    path.moveTo(x + column * width, y + row * height);
    path.lineTo(x + (column + across) * width, y + (row + down) * height);
  };
  for (let row = 0; row <= rows; row++) {
    for (let column = 0; column <= columns; column++) {
      if (inside(row, column) !== inside(row - 1, column)) edge(row, column, 0, 1);
      if (inside(row, column) !== inside(row, column - 1)) edge(row, column, 1, 0);
    }
  }
  return path;
}

// Gives a function from a pointer's event to the row and column under it, or to null.
export function paint(canvas, slice, coats, { zoom, outlined }) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const [rows, columns] = slice.shape;
  const place = placed(canvas, slice, zoom);
  const pen = canvas.getContext("2d");
  pen.imageSmoothingEnabled = Math.min(place.width, place.height) < SMOOTH_BELOW;
  pen.drawImage(mixed(slice.shape, coats), place.x, place.y, columns * place.width, rows * place.height);
  if (slice.mask && outlined) {
    Object.assign(pen, { strokeStyle: OUTLINE, lineWidth: 1.5 * devicePixelRatio, lineCap: "square" });
    pen.stroke(outline(slice.mask, slice.shape, place));
  }
  return ({ offsetX, offsetY }) => {
    const row = Math.floor((offsetY * devicePixelRatio - place.y) / place.height);
    const column = Math.floor((offsetX * devicePixelRatio - place.x) / place.width);
    return row >= 0 && row < rows && column >= 0 && column < columns ? [row, column] : null;
  };
}
