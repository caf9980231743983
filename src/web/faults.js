// The faults that belong to no sender, target or exporter, such as a failed reload.

import { counted, element } from "./common.js";
import { keyed } from "./patch.js";
import { badge, isRecent, line, row } from "./status_parts.js";

const HANDSHAKE_REASONS = new Map([
  ["clear_text", "the sender does not speak TLS"],
  ["certificate", "the sender's certificate is missing or not accepted"],
  ["refused", "the sender broke off, perhaps because it does not trust the relay's certificate"],
  ["protocol", "the two sides have no TLS version or cipher in common"],
  ["incomplete", "the connection ended early"],
]);

/** By a counter's key: its value, and when the page last saw it rise. */
const counters = new Map();

/** Of a counter that the page has not seen rise, it knows only that it rose after the start. */
function hasRisenLately(key, value, { now, uptime_seconds }) {
  const known = counters.get(key) ?? { value, time: now - 1000 * uptime_seconds };
  const time = value === known.value ? known.time : now;

  counters.set(key, { value, time });
  return isRecent(time, now);
}

/** Each fault has an `owner`, a `summary`, a `message`, and whether it `isPresent`. */
export function faultsOf(status) {
  const { faults, reload_failed, failed_handshakes, aggregate } = status;
  const reload = {
    owner: "Configuration",
    summary: "The reload failed",
    message: "The former configuration still runs. The log says why.",
    isPresent: true,
  };
  const failure = ({ kind, component, message }) => ({
    owner: component,
    summary: `A ${kind} is failing`,
    message,
    isPresent: true,
  });
  const handshakes = ({ component, reason, value }) => ({
    owner: component,
    summary: "TLS handshakes failed",
    message: `${counted(value, "time")}: ${HANDSHAKE_REASONS.get(reason)}. The log names the sender.`,
    isPresent: hasRisenLately(`handshakes ${component} ${reason}`, value, status),
  });
  const drops = ({ processor, reason, value }) => ({
    owner: processor,
    summary: "Aggregated data was dropped",
    message: `${counted(value, "sample")}, for the reason "${reason}".`,
    isPresent: hasRisenLately(`drops ${processor} ${reason}`, value, status),
  });

  return [
    ...faults.map(failure),
    ...(reload_failed.some(({ value }) => value > 0) ? [reload] : []),
    ...aggregate.dropped_samples.map(drops),
    ...failed_handshakes.filter(({ side }) => side === "server").map(handshakes),
  ];
}

export function faultRows(faults) {
  return faults.map(({ owner, summary, message, isPresent }) => {
    const title = line(element("h3", {}, owner), badge(isPresent ? "bad" : "", summary));
    const cause = element("p", { className: "error" }, element("code", {}, message));
    return keyed(`${owner} ${summary}`, row(title, cause));
  });
}
