// Turns the parts of api/status into elements.

import {
  button,
  counted,
  element,
  formatBytes,
  formatCount,
  formatDuration,
  formatTime,
  listed,
  longName,
  muted,
} from "./common.js";
import { keyed } from "./patch.js";

/** A refusal or a failed call counts as present trouble for this long. */
const RECENT_MILLISECONDS = 60_000;
const TARGET_STATES = [
  ["down", "bad", "Down"],
  ["left_out", "warn", "Left out"],
  ["pending", "", "Pending"],
  ["up", "good", "Up"],
];
const UNNAMED_REASONS = new Map([
  ["no_build_id", "It came with no build id, and no single file in the folders has its name."],
  ["not_found", "No folder or server has a file with its build id."],
  ["stripped", "Its file was found, but has no name for these addresses."],
  ["too_large", "Its file is over a limit. The log says which."],
  ["damaged", "Its file cannot be read, or is of another build. The log says why."],
  ["unavailable", "A server or the cache failed. It will be tried again."],
  ["pending", "Its file was still being fetched or indexed."],
]);
const MAX_UNNAMED_ROWS = 12;
const CHANGE_LABELS = { added: "Added", shaped: "Shaped", removed: "Edited" };

export const badge = (tone, text) => element("span", { className: `badge ${tone}` }, text);
export const line = (...parts) => element("div", { className: "line" }, ...parts);
export const row = (...parts) => element("div", { className: "row" }, ...parts);
const atEnd = (text) => element("span", { className: "muted end" }, text);
const ago = (time, now) => `${formatDuration((now - time) / 1000)} ago`;

export const isRecent = (time, now) => now - time < RECENT_MILLISECONDS;
const sum = (readings) => readings.reduce((all, { value }) => all + value, 0);

function savingTile({ bytes_in, bytes_out, samples_in, samples_out }) {
  const [before, after] = [sum(bytes_in), sum(bytes_out)];
  const saved = Math.floor((1000 * (before - after)) / before) / 10;
  const samples = `${formatCount(sum(samples_in))} → ${counted(sum(samples_out), "sample")}`;

  return element(
    "div",
    { className: "card tile", id: "saving" },
    element("p", { className: "muted" }, "Saved by aggregate"),
    element(
      "p",
      {},
      element("strong", {}, `${saved}%`),
      muted(` ${formatBytes(before)} → ${formatBytes(after)}`),
    ),
    element("p", { className: "muted" }, samples),
  );
}

export function throughputTiles({ throughput, aggregate }) {
  const { total, last_minute, steps, step_seconds } = throughput;
  const tile = (title, measure, format) => {
    const peak = Math.max(1, ...steps[measure]);
    const bars = steps[measure].map((amount) => {
      const title = `${format(amount)} in ${step_seconds} s`;
      const bar = element("span", { className: amount > 0 ? "" : "zero", title });
      bar.style.height = `${(100 * amount) / peak}%`;
      return bar;
    });
    const span = formatDuration(bars.length * step_seconds);

    return element(
      "div",
      { className: "card tile" },
      element(
        "div",
        {},
        element("p", { className: "muted" }, title),
        element("strong", {}, format(last_minute[measure])),
        muted(" /min"),
        element("p", { className: "muted" }, `${format(total[measure])} in all`),
      ),
      element(
        "div",
        { className: "bars", role: "img", ariaLabel: `${title} in the last ${span}` },
        ...bars,
      ),
    );
  };

  return [
    tile("Requests", "requests", formatCount),
    tile("Samples", "samples", formatCount),
    tile("Data, uncompressed", "bytes", formatBytes),
    sum(aggregate.bytes_in) > 0 && savingTile(aggregate),
  ];
}

function remark(label, ...text) {
  return element("div", { className: "remark" }, label, element("div", {}, ...text));
}

function findingRemark({ rule, level, count, requests, path, message, repair }) {
  const made = remark(
    level === "must" ? badge("warn", "Repaired") : badge("", "Noted"),
    path !== "" && element("code", {}, path),
    `${path && ": "}${message}. ${repair} `,
    muted(`Rule ${rule}, ${counted(count, "time")} in ${counted(requests, "request")}.`),
  );
  return keyed(rule, made);
}

function changeRemarks(changes) {
  return Object.entries(CHANGE_LABELS).flatMap(([kind, label]) => {
    const sentences = changes
      .filter((change) => change.class === kind)
      .map(({ count, sentence }) => `${formatCount(count)} ${sentence}.`);
    return sentences.length > 0
      ? [keyed(kind, remark(badge("info", label), sentences.join(" ")))]
      : [];
  });
}

function senderRow(sender, now, canDraw) {
  const { service, source, last_minute, findings, refused } = sender;
  const title = service || `Several services (${counted(sender.resources, "resource")})`;
  const rate = `${counted(last_minute.requests, "request")}, ${counted(last_minute.samples, "sample")}`;

  return row(
    line(
      element("h3", {}, longName(title)),
      badge("", sender.revision),
      !isRecent(sender.last_seen, now) && badge("", "Silent"),
      refused > 0 && badge("bad", `${formatCount(refused)} refused`),
      findings.length + refused === 0 && badge("good", "No findings"),
      canDraw && button({ className: "end", name: "draw", value: service }, "Flame graph"),
    ),
    element(
      "div",
      { className: "line sender-facts" },
      muted(listed(source, sender.transport, sender.user_agent)),
      atEnd(listed(`${rate} in the last minute`, `seen ${ago(sender.last_seen, now)}`)),
    ),
    ...findings.map(findingRemark),
    ...changeRemarks(sender.changes),
  );
}

export function senderRows({ senders, now, recent }) {
  return senders
    .toSorted((a, b) => a.service.localeCompare(b.service) || a.source.localeCompare(b.source))
    .map((one) => keyed(`${one.service} ${one.source}`, senderRow(one, now, recent.requests > 0)));
}

/** A tone and a word. */
function exporterState({ state, rejecting, sent, queue, last_error, last_drop }, now) {
  if (state === "failing") {
    return ["bad", "Failing"];
  }
  if (rejecting) {
    return ["bad", "Rejected"];
  }
  if (state === "local") {
    return ["", "No backend"];
  }
  if (queue.capacity > 0 && queue.size >= queue.capacity) {
    return ["bad", "Queue full"];
  }
  if (isRecent(last_drop, now)) {
    return ["bad", "Dropping"];
  }
  if (last_error && isRecent(last_error.time, now)) {
    return ["warn", "Recent errors"];
  }
  return sent > 0 ? ["good", "Delivering"] : ["", queue.items > 0 ? "Sending" : "Idle"];
}

function cause(message, when) {
  return element("p", { className: "error" }, element("code", {}, message), " ", muted(when));
}

function exporterRow(exporter, rejected, now) {
  const { id, signal, address, port, sent, dropped, queue, last_error } = exporter;
  const noun = signal === "profiles" ? "sample" : "request";
  const title = line(element("h3", {}, id), badge(...exporterState(exporter, now)));

  if (!queue) {
    return row(title, muted(`${counted(sent, noun)} seen`));
  }
  const { size, capacity } = queue;
  const fill = `${formatCount(size)} of ${formatCount(capacity)}`;
  const limits = { max: capacity, low: capacity * 0.5, high: capacity * 0.9, optimum: 0 };
  const losses = listed(
    `${formatCount(dropped)} dropped`,
    rejected > 0 &&
      `${counted(rejected, signal === "profiles" ? "profile" : "item")} rejected by the backend`,
  );

  return row(
    title,
    muted(listed(port ? `${address}:${port}` : address, signal)),
    element(
      "p",
      {},
      `${counted(sent, noun)} sent · ${formatCount(queue.items)} waiting · `,
      element("span", { className: dropped + rejected > 0 ? "losses" : "" }, losses),
    ),
    capacity > 0 && muted(`Queue ${queue.on_disk ? "on disk" : "in memory"}: ${fill}`),
    capacity > 0 && size > 0 && element("meter", { ...limits, value: size, ariaLabel: "Queue" }),
    last_error !== undefined &&
      cause(last_error.message || "The backend gave no reason.", ago(last_error.time, now)),
  );
}

/** Those in trouble come first, since the list may scroll. */
export function exporterRows({ exporters, rejected, now }) {
  const isBad = (exporter) => exporterState(exporter, now)[0] === "bad";

  return exporters
    .toSorted((a, b) => isBad(b) - isBad(a))
    .map((one) => {
      const own = rejected.filter(
        ({ exporter, data_type }) => exporter === one.id && data_type === one.signal,
      );
      return keyed(`${one.id} ${one.signal}`, exporterRow(one, sum(own), now));
    });
}

function refusalRow({ receiver, transport, sender, reason, message, count, first, last }, now) {
  const unnamed = transport === "kafka" ? "A Kafka record" : "A local sender";
  const made = row(
    line(
      element("code", {}, longName(sender || unnamed)),
      badge(isRecent(last, now) ? "bad" : "", reason.replaceAll("_", " ")),
      atEnd(listed(count > 1 && `${counted(count, "time")} since ${formatTime(first)}`, receiver)),
    ),
    cause(message, `${formatTime(last)}, ${ago(last, now)}`),
  );
  return keyed(`${receiver} ${sender} ${reason}`, made);
}

/** Recent ones come first, by their first refusal, so that rows seldom change places. */
export function refusalRows({ refusals, now }) {
  return refusals
    .toSorted((a, b) => isRecent(b.last, now) - isRecent(a.last, now) || b.first - a.first)
    .map((refusal) => refusalRow(refusal, now));
}

export function targetRows({ targets, now }) {
  return TARGET_STATES.flatMap(([state, tone, word]) => {
    const { count, listed: shown } = targets[state];
    const targetRow = ({ receiver, target, since, error }) => {
      const title = line(element("code", {}, longName(target)), badge(tone, word));
      const when = `since ${formatTime(since)}, ${ago(since, now)}`;
      return keyed(`${receiver} ${target}`, row(title, error !== "" && cause(error, when)));
    };
    const total = row(line(muted(`${counted(count, "target")} in all`), badge(tone, word)));

    return [...shown.map(targetRow), ...(count > shown.length ? [keyed(state, total)] : [])];
  });
}

/** A tone and a few words for each thing that is wrong, the worst first. */
export function troubles({ ready, exporters, targets, refusals, now }) {
  const states = exporters.map((exporter) => exporterState(exporter, now)[1]);
  const { down, left_out } = targets;

  return [
    states.includes("Failing") && ["bad", "An exporter is failing"],
    states.includes("Rejected") && ["bad", "A backend rejects data"],
    states.includes("Queue full") && ["bad", "A queue is full"],
    states.includes("Dropping") && ["bad", "Data was dropped"],
    down.count > 0 && ["bad", `${counted(down.count, "target")} down`],
    refusals.some(({ last }) => isRecent(last, now)) && ["warn", "Data was refused"],
    left_out.count > 0 && ["warn", `${counted(left_out.count, "target")} left out`],
    states.includes("Recent errors") && ["warn", "An exporter had errors"],
    !ready && ["warn", "Shutting down"],
  ].filter(Boolean);
}

/** The files whose bare frames weigh most, since the relay started. */
export function unnamedRows({ symbolized_weight, unnamed_weight }) {
  const shareOf = ({ processor, sample_type, value }) => {
    const all = symbolized_weight.find(
      (total) => total.processor === processor && total.sample_type === sample_type,
    );
    return all?.value > 0 ? value / all.value : 0;
  };
  const fileRow = ({ file, reason, sample_type, share }) =>
    row(
      line(
        element("code", {}, longName(file)),
        badge("warn", reason.replaceAll("_", " ")),
        atEnd(`${(100 * share).toFixed(1)}% of ${sample_type.split(":")[0]}`),
      ),
      muted(UNNAMED_REASONS.get(reason) ?? ""),
    );

  return unnamed_weight
    .map((unnamed) => ({ ...unnamed, share: shareOf(unnamed) }))
    .filter(({ share }) => share > 0)
    .sort((a, b) => b.share - a.share)
    .slice(0, MAX_UNNAMED_ROWS)
    .map(fileRow);
}
