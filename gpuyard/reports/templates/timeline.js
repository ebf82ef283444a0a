"use strict";

const GUTTER = 76, AXIS = 22, HOLD = 4, GAP = 3, DAY = 86400;
const COLOURS = { funded: "#0072b2", unallocated: "#f3c96b", hold: "#cc79a7", down: "#777" };

/** Rows from the packed columns, each stay with the GPUs of its host that it is drawn on. */
async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(stream).json();
  const rows = (columns, kind) => {
    let start = 0;
    return columns.host.map((host, at) => {
      start += columns.step[at];
      return { kind, host, start, end: start + columns.length[at], job: columns.job?.[at] };
    });
  };
  const stays = rows(data.stays, "stay");
  let busy = [], host = -1;
  stays.forEach((stay, at) => {
    stay.kind = data.stays.funded[at] ? "funded" : "unallocated";
    stay.team = data.teams[data.stays.team[at]];
    stay.ending = data.endings[data.stays.ending[at]];
    stay.gpus = +(data.stays.gpus[at] / data.slices[stay.host]).toFixed(3);
    if (stay.host !== host) busy = new Array(data.sizes[(host = stay.host)]).fill(0);
    stay.lanes = [];
    for (let gpu = 0, left = data.stays.gpus[at]; left > 0 && gpu < busy.length; gpu++) {
      if (busy[gpu] > stay.start) continue;
      busy[gpu] = stay.end;
      left--;
      const last = stay.lanes.at(-1);
      if (last && last[0] + last[1] === gpu) last[1]++;
      else stay.lanes.push([gpu, 1]);
    }
  });
  const heights = data.sizes.map((size) => Math.min(400, Math.max(16, 2.5 * size)));
  const tops = [0];
  for (const height of heights) tops.push(tops.at(-1) + height + HOLD + GAP);
  const items = [...stays, ...rows(data.holds, "hold"), ...rows(data.outages, "down")];
  return { ...data, items, heights, tops };
}

function moment(seconds) {
  const clock = new Date(seconds * 1000).toISOString().slice(11, 19);
  return `day ${Math.floor(seconds / DAY)} ${clock}`;
}

function describe(item, data) {
  const when = `${data.hosts[item.host]}, ${moment(item.start)} to ${moment(item.end)}`;
  if (item.kind === "down") return `Down: ${when}.`;
  if (item.kind === "hold") return `Held for job ${item.job}: ${when}.`;
  const ending = item.ending === "horizon" ? "still running" : item.ending;
  return `Job ${item.job} of ${item.team}, ${item.kind}: ${item.gpus} GPUs of ${when}; ${ending}.`;
}

/** Text that a spreadsheet would run as a formula gets an apostrophe, as in the other CSV files. */
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

class Timeline {
  constructor(root) {
    this.root = root;
    for (const name of ["select", "input", "output", ".axis", ".hosts", ".lanes"]) {
      this[name.replace(".", "")] = root.querySelector(name);
    }
    const actions = {
      in: () => this.zoom(0.5, 0.5),
      out: () => this.zoom(2, 0.5),
      earlier: () => this.show(this.from - this.span / 2, this.span),
      later: () => this.show(this.from + this.span / 2, this.span),
      all: () => this.show(0, Infinity),
      svg: () => download("timeline.svg", "image/svg+xml", this.asSvg()),
      csv: () => download("timeline.csv", "text/csv", this.asCsv()),
    };
    this.select.onchange = () => this.load();
    this.load().then(() => {
      root.onclick = (event) => actions[event.target.dataset.do]?.();
      this.input.onchange = () => this.find(this.input.value.trim());
      this.listen();
      new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(root);
    });
  }

  async load() {
    this.data = await unpack(this.select.selectedOptions[0].dataset.packed);
    this.show(this.from ?? this.data.end - DAY, this.span ?? DAY);
  }

  listen() {
    let grabbed = null;
    const fraction = (event) => (event.offsetX - GUTTER) / this.plotWidth();
    this.hosts.onpointerdown = (event) => {
      grabbed = this.from + fraction(event) * this.span;
      this.point(event);
    };
    this.hosts.onpointerup = this.hosts.onpointerleave = () => (grabbed = null);
    this.hosts.onpointermove = (event) =>
      grabbed === null ? this.point(event) : this.show(grabbed - fraction(event) * this.span, this.span);
    this.hosts.onwheel = (event) => {
      if (!event.ctrlKey) return; // a pinch on a touchpad; the plain wheel scrolls
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 200), fraction(event));
    };
  }

  plotWidth() {
    return Math.max(1, this.lanes.clientWidth - GUTTER);
  }

  zoom(factor, about) {
    const span = Math.max(60, this.span * factor);
    this.show(this.from + (this.span - span) * about, span);
  }

  show(from, span) {
    const { since, end } = this.data;
    this.span = Math.max(1, Math.min(span, end - since));
    this.from = Math.max(since, Math.min(from, end - this.span));
    this.draw();
  }

  find(job) {
    const stay = this.data.items.find((item) => item.job === job && item.lanes);
    if (stay) {
      const length = Math.max(600, stay.end - stay.start);
      this.show(stay.start - length, 3 * length);
      this.lanes.scrollTop = this.data.tops[stay.host] - 40;
    }
    this.output.textContent = stay ? describe(stay, this.data) : `Job ${job} has no stay here.`;
  }

  visible() {
    return this.data.items.filter((item) => item.end >= this.from && item.start <= this.from + this.span);
  }

  /** Calls `box(x, y, width, height, colour, item)` for everything in view. */
  boxes(box) {
    const { tops, heights, sizes } = this.data, scale = this.plotWidth() / this.span;
    for (const item of this.visible()) {
      const x = GUTTER + Math.max(0, item.start - this.from) * scale;
      const width = GUTTER + Math.min(this.span, item.end - this.from) * scale - x;
      const top = tops[item.host], height = heights[item.host], gpu = height / sizes[item.host];
      if (item.kind === "hold") box(x, top + height, width, HOLD, COLOURS.hold, item);
      if (item.kind === "down") box(x, top, width, height, COLOURS.down, item);
      const seam = width > 4 ? 0.6 : 0, mark = Math.min(2, width / 4);
      const evicted = item.ending === "evicted" && item.end <= this.from + this.span;
      for (const [first, count] of item.lanes ?? []) {
        const y = top + first * gpu, tall = Math.max(0.5, count * gpu - seam);
        box(x, y, width - seam, tall, COLOURS[item.kind], item);
        if (evicted) box(x + width - mark, y, mark, tall, "#000", item);
      }
    }
  }

  ticks() {
    const least = (this.span * 95) / this.plotWidth();
    const steps = [10, 60, 300, 900, 3600, 10800, 21600, 43200];
    const step = steps.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
    const ticks = [];
    for (let time = Math.ceil(this.from / step) * step; time < this.from + this.span; time += step) {
      const label = moment(time).slice(0, step >= DAY ? -9 : step >= 60 ? -3 : undefined);
      ticks.push([GUTTER + ((time - this.from) * this.plotWidth()) / this.span, label]);
    }
    return ticks;
  }

  draw() {
    const blank = (canvas, height) => {
      const ratio = Math.min(devicePixelRatio, 16000 / height); // browsers limit a canvas's size
      canvas.width = this.lanes.clientWidth * ratio;
      canvas.height = height * ratio;
      canvas.style.height = `${height}px`;
      const pen = canvas.getContext("2d");
      pen.scale(ratio, ratio);
      pen.fillStyle = "#fff";
      pen.fillRect(0, 0, this.lanes.clientWidth, height);
      return Object.assign(pen, { fillStyle: "#1b1f24", font: "12px sans-serif" });
    };
    const axis = blank(this.axis, AXIS), pen = blank(this.hosts, this.data.tops.at(-1));
    for (const [x, label] of this.ticks()) {
      axis.fillRect(x, 6, 1, AXIS);
      axis.fillText(label, x + 4, 15);
    }
    this.data.hosts.forEach((name, host) => pen.fillText(name, 3, this.data.tops[host] + 13, GUTTER - 6));
    this.boxes((x, y, width, height, colour) => {
      pen.fillStyle = colour;
      pen.fillRect(x, y, width, height);
    });
    this.output.textContent = `Showing ${moment(this.from)} to ${moment(this.from + this.span)}.`;
  }

  point({ offsetX, offsetY }) {
    this.boxes((x, y, width, height, _, item) => {
      const inside = offsetX >= x && offsetX <= x + width + 1 && offsetY >= y && offsetY <= y + height + 1;
      if (inside) this.output.textContent = describe(item, this.data);
    });
  }

  asSvg() {
    const add = (parent, tag, attributes, text) => {
      const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
      for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
      node.textContent = text ?? "";
      parent?.append(node);
      return node;
    };
    const size = { width: this.lanes.clientWidth, height: AXIS + this.data.tops.at(-1) };
    const svg = add(null, "svg", { ...size, "font-size": 12, "font-family": "sans-serif" });
    for (const [x, label] of this.ticks()) add(svg, "text", { x, y: 15 }, `| ${label}`);
    this.data.hosts.forEach((name, at) => add(svg, "text", { x: 3, y: AXIS + this.data.tops[at] + 13 }, name));
    this.boxes((x, y, width, height, fill) =>
      add(svg, "rect", { x: x.toFixed(2), y: AXIS + y, width: width.toFixed(2), height, fill }));
    return new XMLSerializer().serializeToString(svg);
  }

  asCsv() {
    const rows = this.visible().map((item) =>
      [item.kind, this.data.hosts[item.host], item.job, item.team, item.gpus, item.start, item.end, item.ending]
        .map(cell).join(","));
    return ["kind,host,job,team,gpus,start,end,ended_by", ...rows, ""].join("\n");
  }
}

for (const root of document.querySelectorAll(".timeline")) new Timeline(root);
