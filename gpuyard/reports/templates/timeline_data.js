// A timeline's data, and what it says about one stay. Nothing here draws.

const DAY = 86400;
const ENDINGS = {
  finished: "It finished.",
  drained: "It was stopped by a host's drain.",
  failed: "It was stopped by a host's failure.",
  horizon: "It was still running when the run ended.",
  out_of_memory: "It ran out of GPU memory.",
  time_limit: "It was killed at its time limit.",
  retired: "It was retired.",
};

/** An item for each stay, hold and outage on each host, in order of host and then of start. */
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
  let busyUntil = [], host = -1;
  stays.forEach((stay, at) => {
    stay.kind = data.stays.funded[at] ? "funded" : "unallocated";
    stay.team = data.teams[data.stays.team[at]];
    stay.ending = data.endings[data.stays.ending[at]];
    stay.evictedBy = data.stays.evicted_by[at];
    stay.gpus = +(data.stays.gpus[at] / data.slices[stay.host]).toFixed(3);
    if (stay.host !== host) busyUntil = new Array(data.sizes[(host = stay.host)]).fill(0);
    stay.lanes = takeLanes(busyUntil, stay, data.stays.gpus[at]);
  });
  const items = [...stays, ...rows(data.holds, "hold"), ...rows(data.outages, "down")];
  const onHost = data.hosts.map(() => []);
  for (const item of items) onHost[item.host].push(item);
  for (const own of onHost) own.sort((a, b) => a.start - b.start);
  return { since: data.since, end: data.end, hosts: data.hosts, sizes: data.sizes, stays, items, onHost };
}

/** The free GPUs of its host on which a stay is drawn, as runs of [first, count]. */
function takeLanes(busyUntil, stay, wanted) {
  const lanes = [];
  for (let gpu = 0; wanted > 0 && gpu < busyUntil.length; gpu++) {
    if (busyUntil[gpu] > stay.start) continue;
    busyUntil[gpu] = stay.end;
    wanted--;
    const last = lanes.at(-1);
    if (last && last[0] + last[1] === gpu) last[1]++;
    else lanes.push([gpu, 1]);
  }
  return lanes;
}

/** The stays that pass `test`, earliest first. A gang's stay counts once, and not once a host. */
function staysWhere(data, test) {
  const found = data.stays.filter(test).reverse().map((stay) => [`${stay.start} ${stay.job}`, stay]);
  return [...new Map(found).values()].sort((a, b) => a.start - b.start);
}

function staysOf(data, job) {
  return staysWhere(data, (stay) => stay.job === job);
}

function moment(seconds) {
  const clock = new Date(seconds * 1000).toISOString().slice(11, 19);
  return `day ${Math.floor(seconds / DAY)} ${clock}`;
}

function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 120) return `${seconds} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

/** Paragraphs about an item. `link(text, stay)` makes a control that goes to another stay.
 *  The list of its stays is folded unless `open`. */
function describe(item, data, link, open) {
  const when = `${moment(item.start)} to ${moment(item.end)} (${duration(item.end - item.start)})`;
  const host = data.hosts[item.host];
  if (item.kind === "down") return [element("p", `${host} was down, ${when}.`)];
  const own = staysOf(data, item.job);
  const toJob = (job, from) => {
    const stay = staysOf(data, job).find((each) => each.start >= from);
    return stay ? link(`job ${job} of ${stay.team}`, stay) : `job ${job}`;
  };
  if (item.kind === "hold") return [element("p", `${host} was held for `, toJob(item.job, item.start), `, ${when}.`)];

  const gang = data.stays.filter((stay) => stay.job === item.job && stay.start === item.start);
  const gpus = +(item.gpus * gang.length).toFixed(3);
  const where = `${gpus} GPU${gpus === 1 ? "" : "s"} on ${host}${gang.length > 1 ? ` and ${gang.length - 1} more` : ""}`;
  const ending = item.ending === "evicted" ? ["It was evicted by ", toJob(item.evictedBy, item.end), "."] : [ENDINGS[item.ending]];
  const told = [element("p", `Job ${item.job} of ${item.team}, ${item.kind}: ${where}, ${when}. `, ...ending)];

  const listed = (links) => links.flatMap((each, at) => [each, at < links.length - 1 ? ", " : "."]);
  const previousStart = own.findLast((stay) => stay.start < item.start)?.start ?? -1;
  const victims = staysWhere(data, (stay) => stay.evictedBy === item.job && stay.end > previousStart && stay.end <= item.start);
  if (victims.length) {
    told.push(element("p", "To start, it evicted ", ...listed(victims.map((stay) => link(`job ${stay.job}`, stay)))));
  }
  if (own.length > 1) {
    const links = own.map((stay) => link(`${moment(stay.start)} on ${data.hosts[stay.host]}`, stay));
    links[own.findIndex((stay) => stay.start === item.start)].ariaCurrent = "true";
    told.push(Object.assign(element("details", element("summary", `It has ${own.length} stays`), ...listed(links)), { open }));
  }
  return told;
}

/** A spreadsheet would run some text as a formula, so that gets an apostrophe, as in tables.py. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^(?![+-]?[\d.]*$)(?=[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
}

function asCsv(items, data) {
  const headings = ["Kind", "Host", "Job", "Team", "GPUs", "Start (s)", "End (s)", "Ended by", "Evicted by job"];
  const rows = items.map((item) => [
    item.kind, data.hosts[item.host], item.job, item.team, item.gpus, item.start, item.end,
    item.ending?.replaceAll("_", " "), item.evictedBy,
  ]);
  return [headings, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
}
