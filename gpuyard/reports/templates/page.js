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

/** Puts the rows of a table's saved forms in a new `order`, as tables.py wrote them. */
function sortSaved(table, order) {
  // What matches a row, or a cell's words, and how many matches make a row. Headings come first.
  const forms = {
    csv: [/(?:"[^"]*"|[^"\r])*\r\n/g, 1],
    tex: [/(?<!toprule\n)^.* \\\\$/gm, 1],
    svg: [/(?: \/>|>[^<]*<\/text>)(?=<text |<\/svg>)/g, table.rows[0].cells.length],
  };
  for (const link of table.closest("section").querySelectorAll("a[download]")) {
    const [type, packed] = link.href.split(","), [pattern, size] = forms[link.download.slice(-3)];
    const old = atob(packed).match(pattern), first = old.length - size * order.length;
    const sorted = [...old.slice(0, first), ...order.flatMap((row) => old.slice(first + size * row, first + size * (row + 1)))];
    link.href = `${type},${btoa(atob(packed).replace(pattern, () => sorted.shift()))}`;
  }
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
  sortSaved(heading.closest("table"), rows.map(([, row]) => row.sectionRowIndex));
  body.append(...rows.map(([, row]) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.png) downloadPng(target.dataset.png, target.previousElementSibling.href);
  if (target.matches("thead button")) sortBy(target.parentElement);
});
