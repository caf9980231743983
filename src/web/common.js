// Elements and figures. Every text reaches the page through a text node, never as markup.

/** `properties` are assigned to the element. A child that is false or null is left out. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false && child !== null));
  return made;
}

export function button(properties, ...children) {
  return element("button", { type: "button", ...properties }, ...children);
}

/** A name on one line. If it is too long, it loses its start, since the end says more. */
export function longName(name) {
  return element("span", { className: "long-name", title: name }, element("bdi", {}, name));
}

export function muted(text) {
  return element("span", { className: "muted" }, text);
}

const BYTE_STEPS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, i) => [1024 ** i, name]);
const TIME_STEPS = [
  [1, "ns"],
  [1e3, "µs"],
  [1e6, "ms"],
  [1e9, "s"],
  [60e9, "min"],
  [3600e9, "h"],
];
const LONG_UNITS = [
  [86400, "days"],
  [3600, "h"],
  [60, "min"],
];
const NANOSECONDS_IN = new Map([
  ["nanoseconds", 1],
  ["ns", 1],
  ["microseconds", 1e3],
  ["us", 1e3],
  ["milliseconds", 1e6],
  ["ms", 1e6],
  ["seconds", 1e9],
  ["s", 1e9],
]);

const WHOLE = new Intl.NumberFormat("en-US");
const ROUNDED = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

export function formatCount(count) {
  return WHOLE.format(count);
}

/** "1 request", "2 requests". */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function scaled(value, steps) {
  const [size, name] = steps.findLast(([step]) => value >= step) ?? steps[0];
  return `${ROUNDED.format(value / size)} ${name}`;
}

export function formatBytes(bytes) {
  return scaled(bytes, BYTE_STEPS);
}

/** A sample's value in its unit: "1.25 s", "3 MiB", "45,919". */
export function formatValue(value, unit) {
  if (NANOSECONDS_IN.has(unit)) {
    return scaled(value * NANOSECONDS_IN.get(unit), TIME_STEPS);
  }
  if (unit === "bytes" || unit === "By") {
    return formatBytes(value);
  }
  return unit === "count" || unit === "" ? formatCount(value) : `${formatCount(value)} ${unit}`;
}

export function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.01 ? "<0.01%" : `${Number(percent.toFixed(2))}%`;
}

/** A span of time, in the largest unit that fits into it twice. */
export function formatDuration(seconds) {
  const [size, name] = LONG_UNITS.find(([unit]) => seconds >= 2 * unit) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / size))} ${name}`;
}

/** The difference of two shares, in percentage points. */
export function formatChange(change) {
  const points = Math.abs(100 * change).toFixed(2);
  return Number(points) === 0 ? "0" : `${change > 0 ? "+" : "−"}${points}`;
}

/** A time of day, after its date unless that is today. */
export function formatTime(time, withDate = false) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday && !withDate ? date.toLocaleTimeString() : date.toLocaleString();
}

export function formatSpan(from, to, withDate = false) {
  const [start, end] = [new Date(from), new Date(to)];
  const isOneDay = start.toDateString() === end.toDateString();
  const last = isOneDay ? end.toLocaleTimeString() : end.toLocaleString();
  const first = formatTime(from, withDate);
  return first.endsWith(last) ? first : `${first} to ${last}`;
}

/** Joins the parts that are not empty or false. */
export function listed(...parts) {
  return parts.filter(Boolean).join(" · ");
}
