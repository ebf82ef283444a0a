// The timeline as a chart: drawing, moving, selecting and saving.

const GUTTER = 76, AXIS = 22, HOLD = 4, GAP = 3, REACH = 6; // pixels
const COLOURS = { funded: "#0072b2", unallocated: "#f3c96b", evicted: "#000", hold: "#cc79a7", down: "#777" };
const SELECTED = "#e4002b";
const LEGEND = { funded: "funded", unallocated: "unallocated", evicted: "evicted here", hold: "held", down: "host down" };

class Timeline {
  constructor(root) {
    this.root = root;
    this.policy = root.querySelector("select");
    [this.day, this.search] = root.querySelectorAll("input");
    for (const name of ["axis", "hosts", "lanes", "view", "selection"]) this[name] = root.querySelector(`.${name}`);
    this.policy.onchange = () => this.load();
    this.load().then(() => {
      this.listenToControls();
      this.listenToPointer();
      this.listenToKeys();
      new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(this.lanes);
    });
  }

  async load() {
    const unpacking = (this.unpacking = unpack(this.policy.selectedOptions[0].dataset.packed));
    await unpacking;
    this.data = await this.unpacking; // another policy may have been chosen meanwhile
    this.heights = this.data.sizes.map((size) => Math.min(400, Math.max(16, 2.5 * size)));
    this.tops = [0];
    for (const height of this.heights) this.tops.push(this.tops.at(-1) + height + HOLD + GAP);
    this.selected = null;
    this.tell(null);
    this.show(this.from ?? this.busyDay(), this.span ?? DAY);
  }

  /** The start of the last day in which many jobs still arrived. A log's very last day is nearly empty. */
  busyDay() {
    const starts = Float64Array.from(this.data.stays, (stay) => stay.start).sort();
    return Math.floor((starts[Math.floor(0.95 * starts.length)] ?? 0) / DAY) * DAY;
  }

  listenToControls() {
    const name = () => `timeline-${this.policy.value.replace(/\W+/g, "-")}`;
    const svg = () => new Blob([this.asSvg()], { type: "image/svg+xml" });
    const actions = {
      in: () => this.zoom(0.5),
      out: () => this.zoom(2),
      earlier: () => this.show(this.from - this.span / 2, this.span),
      later: () => this.show(this.from + this.span / 2, this.span),
      all: () => this.show(0, Infinity),
      previous: () => this.toEviction(-1),
      next: () => this.toEviction(1),
      svg: () => download(`${name()}.svg`, svg()),
      png: () => downloadPng(`${name()}.png`, URL.createObjectURL(svg())),
      csv: () => download(`${name()}.csv`, new Blob([asCsv(this.inView(this.data.items), this.data)], { type: "text/csv" })),
    };
    this.root.onclick = (event) => actions[event.target.dataset.do]?.();
    this.day.onchange = () => this.day.value && this.show(this.day.valueAsNumber * DAY, DAY);
    this.search.onsearch = this.search.onchange = () => this.find(this.search.value.trim());
  }

  listenToPointer() {
    let grab = null, dragged = false;
    const fraction = (event) => (event.offsetX - GUTTER) / this.plotWidth();
    this.hosts.onpointerdown = (event) => {
      grab = { x: event.offsetX, time: this.from + fraction(event) * this.span };
      dragged = false;
    };
    this.hosts.onpointermove = (event) => {
      if (grab && (dragged ||= Math.abs(event.offsetX - grab.x) > REACH)) {
        this.show(grab.time - fraction(event) * this.span, this.span);
      } else if (!this.selected) this.tell(this.itemAt(event));
    };
    // A tap's click comes after the finger is up, and would land on whatever a selection put there.
    this.hosts.onclick = (event) => dragged || this.select(this.itemAt(event));
    this.hosts.onpointerup = this.hosts.onpointerleave = () => (grab = null);
    this.hosts.onwheel = (event) => {
      if (!event.ctrlKey) return; // a pinch on a touchpad; the plain wheel scrolls
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 200), fraction(event));
    };
  }

  listenToKeys() {
    const keys = {
      ArrowLeft: () => this.step(-1, 0),
      ArrowRight: () => this.step(1, 0),
      ArrowUp: () => this.step(0, -1),
      ArrowDown: () => this.step(0, 1),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      Escape: () => this.select(null),
    };
    this.hosts.onkeydown = (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    };
  }

  // Moving

  plotWidth() {
    return Math.max(1, this.lanes.clientWidth - GUTTER);
  }

  inView(items) {
    return items.filter((item) => item.end >= this.from && item.start <= this.from + this.span);
  }

  show(from, span) {
    const { since, end } = this.data;
    this.span = Math.max(1, Math.min(span, end - since));
    this.from = Math.max(since, Math.min(from, end - this.span));
    this.view.textContent = `Showing ${moment(this.from)} to ${moment(this.from + this.span)}.`;
    this.draw();
  }

  /** `about` is the fraction of the width that stays put: by default the selection, or the middle. */
  zoom(factor, about = this.selected ? (this.selected.start - this.from) / this.span : 0.5) {
    const span = Math.max(60, this.span * factor);
    this.show(this.from + (this.span - span) * Math.max(0, Math.min(1, about)), span);
  }

  // Selecting

  select(item) {
    this.selected = item;
    this.tell(item);
    this.draw();
    if (item) this.lanes.parentElement.scrollIntoView({ block: "nearest" });
  }

  tell(item) {
    if (item && item === this.told) return;
    this.told = item;
    const link = (text, stay) => {
      const onclick = () => {
        this.goTo(stay);
        this.hosts.focus({ preventScroll: true }); // the link itself is gone by now
      };
      return Object.assign(element("button", text), { onclick });
    };
    const unfolded = this.selection.querySelector("details")?.open;
    this.selection.replaceChildren(...(item ? describe(item, this.data, link, unfolded) : []));
  }

  goTo(item) {
    if (!this.inView([item]).length) this.show(item.start - this.span / 3, this.span);
    const { scrollTop, clientHeight } = this.lanes;
    this.boxes([item], (x, y) => {
      if (y < scrollTop || AXIS + y + 16 > scrollTop + clientHeight) this.lanes.scrollTop = y - clientHeight / 3;
    });
    this.select(item);
  }

  /** Selects the next stay that was evicted, or the one before, from the selection or else the view. */
  toEviction(direction) {
    const all = staysWhere(this.data, (stay) => stay.ending === "evicted").sort((a, b) => a.end - b.end);
    const from = this.selected && this.inView([this.selected])[0];
    const at = all.findIndex((stay) => stay.job === from?.job && stay.end === from.end);
    const passed = all.filter((stay) => stay.end < (from?.start ?? this.from)).length;
    const next = all[at < 0 ? passed - (direction < 0) : at + direction];
    if (!next) {
      this.view.textContent = `There is no ${direction < 0 ? "earlier" : "later"} eviction.`;
      return this.view.scrollIntoView({ block: "nearest" });
    }
    const isShown = this.from < next.end && next.end < this.from + this.span;
    this.show(isShown ? this.from : next.end - this.span / 2, this.span);
    this.goTo(next);
  }

  /** Selects a job's first stay, in a view that holds all of them. */
  find(job) {
    const stays = staysOf(this.data, job);
    if (stays.length) {
      const length = stays.at(-1).end - stays[0].start, margin = Math.max(300, length / 4);
      this.show(stays[0].start - margin, length + 2 * margin);
      return this.goTo(stays[0]);
    }
    this.select(null);
    const after = this.data.since ? ` after ${moment(this.data.since)}` : "";
    if (job) this.selection.textContent = `No job with the id ${job} ran${after} under this policy.`;
  }

  /** Goes `along` the selection's host in order of start, or `down` to the nearest on another host. */
  step(along, down) {
    const { onHost, stays, items } = this.data, from = this.selected;
    let next = from ? null : (this.inView(stays)[0] ?? items[0]);
    if (from && along) next = onHost[from.host][onHost[from.host].indexOf(from) + along];
    for (let host = from?.host + down; down && !next && onHost[host]; host += down) {
      const time = Math.max(from.start, this.from);
      const distance = (item) => Math.max(0, item.start - time, time - item.end);
      next = onHost[host].reduce((best, item) => (distance(item) < distance(best) ? item : best), onHost[host][0]);
    }
    if (next) this.goTo(next);
  }

  /** The box under the pointer, or else the nearest that a finger could have meant. */
  itemAt({ offsetX, offsetY }) {
    let found = null, least = REACH;
    const host = this.tops.findLastIndex((top) => top <= offsetY);
    this.boxes(this.data.onHost[host] ?? [], (x, y, width, height, _, item) => {
      const distance = Math.hypot(Math.max(0, x - offsetX, offsetX - x - width), Math.max(0, y - offsetY, offsetY - y - height));
      if (distance < least) [found, least] = [item, distance];
    });
    return found;
  }

  // Drawing

  /** Calls `box(x, y, width, height, colour, item)` for those of `items` that are in view. */
  boxes(items, box) {
    const scale = this.plotWidth() / this.span;
    for (const item of this.inView(items)) {
      const x = GUTTER + Math.max(0, item.start - this.from) * scale;
      const width = GUTTER + Math.min(this.span, item.end - this.from) * scale - x;
      const top = this.tops[item.host], height = this.heights[item.host], gpu = height / this.data.sizes[item.host];
      if (item.kind === "hold") box(x, top + height, width, HOLD, COLOURS.hold, item);
      if (item.kind === "down") box(x, top, width, height, COLOURS.down, item);
      const seam = width > 4 ? 0.6 : 0, mark = Math.min(2, width / 4);
      const evicted = item.ending === "evicted" && item.end <= this.from + this.span;
      for (const [first, count] of item.lanes ?? []) {
        const y = top + first * gpu, tall = Math.max(0.5, count * gpu - seam);
        box(x, y, width - seam, tall, COLOURS[item.kind], item);
        if (evicted) box(x + width - mark, y, mark, tall, COLOURS.evicted, item);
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
      const x = GUTTER + ((time - this.from) * this.plotWidth()) / this.span;
      if (x + 6.5 * label.length < this.lanes.clientWidth) ticks.push([x, label]);
    }
    return ticks;
  }

  draw() {
    const blank = (canvas, height) => {
      const ratio = Math.min(devicePixelRatio, MOST_PIXELS / height);
      canvas.width = this.lanes.clientWidth * ratio;
      canvas.height = height * ratio;
      canvas.style.height = `${height}px`;
      const pen = canvas.getContext("2d");
      pen.scale(ratio, ratio);
      pen.fillStyle = "#fff";
      pen.fillRect(0, 0, this.lanes.clientWidth, height);
      return Object.assign(pen, { fillStyle: "#1b1f24", strokeStyle: SELECTED, font: "12px sans-serif" });
    };
    const axis = blank(this.axis, AXIS), pen = blank(this.hosts, this.tops.at(-1));
    for (const [x, label] of this.ticks()) {
      axis.fillRect(x, 6, 1, AXIS);
      axis.fillText(label, x + 4, 15);
    }
    this.data.hosts.forEach((name, host) => pen.fillText(name, 3, this.tops[host] + 13, GUTTER - 6));
    const chosen = this.selected;
    const isChosen = (item) => item === chosen || (item.lanes && chosen.lanes && item.job === chosen.job);
    this.boxes(this.data.items, (x, y, width, height, colour, item) => {
      pen.globalAlpha = !chosen || isChosen(item) ? 1 : 0.45;
      pen.fillStyle = colour;
      pen.fillRect(x, y, width, height);
    });
    pen.globalAlpha = 1;
    this.boxes(chosen ? this.data.items.filter(isChosen) : [], (x, y, width, height, colour, item) => {
      pen.lineWidth = item.start === chosen.start ? 3 : 1.5;
      if (colour !== COLOURS.evicted) pen.strokeRect(x - 1.5, y - 1.5, width + 3, height + 3);
    });
  }

  asSvg() {
    const add = (parent, tag, attributes, text = "") => {
      const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
      for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
      node.textContent = text.replace(/\p{Cc}/gu, " "); // XML cannot hold control characters
      parent?.append(node);
      return node;
    };
    const title = `Jobs on hosts under ${this.policy.value}`, top = 64 + AXIS;
    const subtitle = `${this.root.dataset.scenario}, ${moment(this.from)} to ${moment(this.from + this.span)}`;
    const width = Math.max(this.lanes.clientWidth, 520, 8 * title.length, 7 * subtitle.length), height = top + this.tops.at(-1);
    const svg = add(null, "svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-size": 12, "font-family": "sans-serif" });
    add(svg, "title", {}, title);
    add(svg, "rect", { width, height, fill: "#fff" });
    add(svg, "text", { x: 3, y: 18, "font-weight": "bold", "font-size": 14 }, title);
    add(svg, "text", { x: 3, y: 36 }, subtitle);
    Object.entries(LEGEND).forEach(([kind, label], at) => {
      add(svg, "rect", { x: 3 + 104 * at, y: 46, width: 12, height: 12, fill: COLOURS[kind] });
      add(svg, "text", { x: 19 + 104 * at, y: 56 }, label);
    });
    for (const [x, label] of this.ticks()) add(svg, "text", { x: x - 2, y: top - 7 }, `| ${label}`);
    this.data.hosts.forEach((name, at) => add(svg, "text", { x: 3, y: top + this.tops[at] + 13 }, name));
    this.boxes(this.data.items, (x, y, width, height, fill) =>
      add(svg, "rect", { x: x.toFixed(2), y: top + y, width: width.toFixed(2), height, fill }));
    return new XMLSerializer().serializeToString(svg);
  }
}

for (const root of document.querySelectorAll(".timeline")) new Timeline(root);
