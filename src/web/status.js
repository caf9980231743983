// Keeps the status page up to date. It asks for nothing while the tab is hidden.

import { changeView } from "./address.js";
import { formatBytes, formatCount, formatDuration, listed } from "./common.js";
import { faultRows, faultsOf } from "./faults.js";
import { patch } from "./patch.js";
import { byId, fetchJson, Profiles } from "./profiles.js";
import {
  badge,
  exporterRows,
  refusalRows,
  senderRows,
  targetRows,
  throughputTiles,
  troubles,
  unnamedRows,
} from "./status_parts.js";
import { copyCommand, welcome } from "./welcome.js";

const POLL_MILLISECONDS = 1000;
/** A relay that takes longer than this to answer is shown as not answering. */
const LATE_MILLISECONDS = 2500;

const profiles = new Profiles();

/** `frame` is hidden while there is nothing in it. */
function fill(id, nodes, frame = byId(id)) {
  patch(byId(id), nodes);
  frame.hidden = nodes.length === 0;
}

/** Each state is a tone and a text. Unlike other text, these change even while selected. */
function showStates(states) {
  const root = byId("state");

  if (root.dataset.states !== JSON.stringify(states)) {
    root.dataset.states = JSON.stringify(states);
    root.replaceChildren(...states.map(([tone, text]) => badge(tone, text)));
    document.title = listed(
      ["bad", "warn"].includes(states[0][0]) && `⚠ ${states[0][1]}`,
      "profrelay",
    );
  }
}

function statesOf(status, faults) {
  const summaries = new Set(faults.filter(({ isPresent }) => isPresent).map((one) => one.summary));
  const found = [...[...summaries].map((summary) => ["bad", summary]), ...troubles(status)];
  const isReceiving = status.throughput.last_minute.requests > 0;
  return found.length > 0
    ? found
    : [isReceiving ? ["good", "Receiving"] : ["", "Waiting for profiles"]];
}

/** A long list scrolls, often without a bar, so its heading says how long it is. */
function showCounts({ senders, exporters, refusals, targets }) {
  const counts = {
    senders: senders.length,
    exporters: exporters.length,
    refused: refusals.length,
    targets: Object.values(targets).reduce((sum, { count }) => sum + count, 0),
  };

  for (const [id, count] of Object.entries(counts)) {
    byId(`${id}-title`).dataset.count = count > 1 ? formatCount(count) : "";
  }
}

function showStatus(status) {
  const { memory } = status;
  const arrived = status.senders.length > 0;
  const faults = faultsOf(status);
  const fillSection = (id, nodes) => fill(id, nodes, byId(id).parentElement);

  document.body.classList.remove("offline");
  showStates(statesOf(status, faults));
  patch(byId("process"), [
    listed(
      status.version,
      `up ${formatDuration(status.uptime_seconds)}`,
      `${formatBytes(memory.used)} of ${formatBytes(memory.limit)} in use`,
    ),
  ]);
  fill("throughput", arrived ? throughputTiles(status) : []);
  fill("welcome", arrived ? [] : welcome(status));
  fill("senders", senderRows(status));
  fillSection("faults", faultRows(faults));
  fillSection("exporters", exporterRows(status));
  fillSection("refused", refusalRows(status));
  fillSection("unnamed", unnamedRows(status));
  fillSection("targets", targetRows(status));
  showCounts(status);
  profiles.update(status.recent);
}

function showOffline() {
  document.body.classList.add("offline");
  showStates([["bad", "The relay does not answer"]]);
}

async function refresh() {
  const late = setTimeout(showOffline, LATE_MILLISECONDS);
  const status = await fetchJson("api/status").catch(() => null);

  clearTimeout(late);
  if (status === null) {
    showOffline();
  } else {
    showStatus(status);
  }
}

async function poll() {
  try {
    if (!document.hidden) {
      await refresh();
    }
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.name === "draw") {
    changeView({ service: target.value, zoom: undefined });
    byId("profiles").scrollIntoView();
  } else if (target.name === "copy") {
    copyCommand(target.previousSibling);
  }
});
poll();
