"use strict";

const PNG_SCALE = 3, MOST_PIXELS = 16000; // browsers limit a canvas's size

function download(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** Saves the SVG at `url` as a PNG, for programs that take no SVG. */
async function downloadPng(name, url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  const scale = Math.min(PNG_SCALE, MOST_PIXELS / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  download(name, await canvas.convertToBlob());
}

/** The largest first, or for names from A to Z. A second click reverses that. Blanks stay last. */
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => [JSON.parse(row.dataset.keys)[heading.cellIndex], row]);
  const isText = rows.some(([key]) => typeof key === "string");
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  const order = (a, b) => (isText ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  rows.sort(([a], [b]) =>
    a === null || b === null ? (a === null) - (b === null) : ascending ? order(a, b) : order(b, a));
  body.append(...rows.map(([, row]) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.png) downloadPng(target.dataset.png, target.previousElementSibling.href);
  if (target.matches("thead button")) sortBy(target.parentElement);
});
