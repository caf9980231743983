// The status page's flame graph: it loads what the view asks for, and again as more arrives.

import { changeView, currentView, onViewChange, queryString } from "./address.js";
import { counted, element, formatBytes, formatSpan } from "./common.js";
import { typeKey } from "./flame_tree.js";
import { FlameView } from "./flame_view.js";
import { offer, patch } from "./patch.js";
import { Timeline } from "./timeline.js";

const PATIENCE_MILLISECONDS = 30_000;
/** A live graph rests this many times as long as it took to load and draw. */
const REST_FACTOR = 8;
const NO_RANGES = { from: undefined, to: undefined, base_from: undefined, base_to: undefined };

export const byId = (id) => document.getElementById(id);

export async function fetchJson(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  if (!response.ok) {
    throw new Error((await response.text()).trim());
  }
  return response.json();
}

const keyOf = ({ name, unit }) => `${name}/${unit}`;
const rangeOf = (from, to) => (from && to ? [Number(from), Number(to)] : []);

/** What the relay is asked for each side. The second is undefined unless the view compares. */
function sidesOf({ compare, from, to, version, base_from, base_to, base_version }) {
  const bases = {
    ranges: { from: base_from, to: base_to, version },
    versions: { from, to, version: base_version },
  };
  return [{ from, to, version }, bases[compare]];
}

function flameQuery(view) {
  const { service, type, latest, at } = view;
  const [side, base] = sidesOf(view);
  const compared = base && {
    base_from: base.from ?? 0,
    base_to: base.to,
    base_version: base.version,
  };
  return queryString({ service, type, latest, at, ...side, ...compared });
}

/**
 * `versions` are by their latest request. Two that run side by side take turns at that, so their
 * numbers decide, if they have any.
 */
function newestTwo(versions) {
  const two = versions.slice(0, 2);
  const areNumbered = two.every((one) => /^v?\d+(\.|$)/.test(one));
  return areNumbered ? two.sort((a, b) => b.localeCompare(a, "en", { numeric: true })) : two;
}

/**
 * The default type of the latest request. But a Go service's CPU time comes in requests of its own,
 * and wins over whichever of the others happens to be last.
 */
function openingType({ flame, types, timeline }) {
  const cpu = types.findIndex(({ name }) => name === "cpu");
  const isInLatest = timeline.some(({ time, type }) => type === cpu && time === timeline[0].time);
  return cpu >= 0 && !isInLatest ? keyOf(types[cpu]) : typeKey(flame, flame.series.type[0]);
}

function coverage({ requests, oldest, newest }) {
  return counted(requests, "request") + (requests > 0 ? `, ${formatSpan(oldest, newest)}` : "");
}

function keptText({ requests, bytes, max_bytes, passed_over, too_large }) {
  return [
    `Kept for this graph: ${counted(requests, "request")},`,
    `${formatBytes(bytes)} of at most ${formatBytes(max_bytes)}.`,
    passed_over > 0 && `Passed over to keep the page cheap: ${counted(passed_over, "request")}.`,
    too_large > 0 && `Too large to keep: ${counted(too_large, "request")}.`,
    passed_over + too_large > 0 && "That has no bearing on what the exporters get.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** Why a view that is not live may lack profiles; else false. */
function lossOf({ at }, { first_moment, complete_since }) {
  if (at < first_moment) {
    return "The relay has restarted or reloaded since this view was made. Turn on Live.";
  }
  return at < complete_since && "Some of this view's profiles may no longer be kept.";
}

export class Profiles {
  #recent = null; // What the relay keeps, as it last said.
  #asked = { query: null, recent: null };
  #drawn = null; // A view, its answer, and the points of its timeline.
  #failure = false; // Or why the latest load has failed.
  #restUntil = 0;
  #loads = 0;

  constructor() {
    const follow = (id, changes) => {
      byId(id).onchange = ({ target }) => changeView(changes(target));
    };

    this.view = new FlameView(byId("flame"));
    byId("compare").before(this.view.service, this.view.type);
    this.timeline = new Timeline(byId("timeline"), ([from, to]) => changeView({ from, to }));
    this.baseTimeline = new Timeline(byId("base-timeline"), ([from, to]) =>
      changeView({ base_from: from, base_to: to }),
    );
    follow("latest", ({ checked }) => ({ latest: checked ? "true" : undefined }));
    follow("live", ({ checked }) => ({ at: checked ? undefined : this.#drawn?.answer.at }));
    follow("version", ({ value }) => ({ version: value || undefined }));
    follow("base-version", ({ value }) => ({ base_version: value }));
    follow("compare", ({ value }) => this.#comparison(value));
    onViewChange(() => this.#followView());
    this.#followView();
  }

  /** A comparison opens with the two halves of the timeline, or with the two newest versions. */
  #comparison(compare) {
    const plain = {
      ...NO_RANGES,
      compare: compare || undefined,
      version: undefined,
      base_version: undefined,
    };
    const times = this.#drawn?.points.map(({ time }) => time).sort((a, b) => a - b) ?? [];

    if (compare === "versions") {
      const [version, base_version = version] = newestTwo(this.#drawn?.answer.versions ?? []);
      return { ...plain, version, base_version };
    }
    if (compare === "ranges" && times.length > 0) {
      const middle = times[Math.floor(times.length / 2)];
      return { ...plain, base_from: times[0], base_to: middle - 1, from: middle, to: times.at(-1) };
    }
    return plain;
  }

  #followView() {
    const view = currentView();

    byId("latest").checked = view.latest === "true";
    byId("live").checked = view.at === undefined;
    byId("compare").value = view.compare ?? "";
    if (this.#recent && flameQuery(view) !== this.#asked.query) {
      this.#load();
    }
  }

  /** Takes the status's `recent`. */
  update(recent) {
    const before = this.#asked.recent;
    const hasRestarted = recent.first_moment !== before?.first_moment;
    const hasChanged = recent.added !== before?.added || recent.requests !== before?.requests;
    const isDue = byId("live").checked && performance.now() >= this.#restUntil;

    this.#recent = recent;
    byId("profiles").hidden = recent.added + recent.passed_over + recent.too_large === 0;
    patch(byId("kept"), [keptText(recent)]);
    this.#showProblem();
    if (hasRestarted || (hasChanged && isDue)) {
      this.#load();
    }
  }

  #showProblem() {
    patch(byId("problem"), [this.#failure, lossOf(currentView(), this.#recent)]);
  }

  async #load() {
    const number = ++this.#loads;
    const began = performance.now();
    const view = currentView();

    this.#asked = { query: flameQuery(view), recent: this.#recent };
    this.#restUntil = Number.POSITIVE_INFINITY;
    const answer = await fetchJson(`api/flame?${this.#asked.query}`).catch((error) => error);
    if (number !== this.#loads) {
      return;
    }
    const hasFailed = answer instanceof Error;

    this.#restUntil = 0;
    byId("flame").classList.toggle("stale", hasFailed);
    this.#failure = hasFailed && `The flame graph could not be loaded: ${answer.message}. `;
    this.#showProblem();
    if (hasFailed) {
      this.#asked.recent = { first_moment: this.#recent.first_moment }; // To try again.
    } else if (!this.#settle(view, answer)) {
      this.#show(view, answer);
    }
    if (number === this.#loads) {
      this.#restUntil = performance.now() + REST_FACTOR * (performance.now() - began);
    }
  }

  /**
   * Writes the service and the type into a view that leaves them open, so that what arrives later
   * cannot change them. What the former service had and this one lacks is dropped. Returns whether
   * the view has changed, and so is being loaded again.
   */
  #settle(view, answer) {
    const { services, types, versions, flame } = answer;
    const changes = {};

    if (this.#drawn && view.service !== this.#drawn.view.service && types.length > 0) {
      if (view.type !== undefined && !types.map(keyOf).includes(view.type)) {
        changes.type = undefined;
      }
      if (view.version !== undefined && !versions.includes(view.version)) {
        Object.assign(changes, this.#comparison(""));
      }
    }
    if (view.service === undefined && services.length > 0) {
      changes.service = services.length === 1 ? services[0] : "";
    }
    if (view.type === undefined && flame.series.type.length > 0) {
      changes.type = openingType(answer);
    }
    changeView(changes, { replace: true });
    return flameQuery(currentView()) !== flameQuery(view);
  }

  #show(view, answer) {
    const { flame, services, types, timeline, base } = answer;
    const { service = "", type = "" } = view;
    const number = types.map(keyOf).indexOf(type);
    const points = timeline.filter((point) => point.type === number);

    this.#drawn = { view, answer, points };
    this.view.show(flame, { services, service, types: types.map(keyOf), type });
    patch(byId("covered"), [
      coverage(answer),
      base && ` against ${coverage(base)}`,
      types[number]?.level && " · only each process's latest snapshot counts",
    ]);
    this.#showVersions(view, answer.versions);
    this.#showTimelines(view, { points, type: types[number] ?? { unit: "" } });
    this.#showDownloads(view, answer);
  }

  #showVersions({ compare, version = "", base_version = "" }, versions) {
    const options = versions.toSorted().map((one) => [one, one]);

    offer(byId("version"), [["", "All versions"], ...options], version);
    offer(byId("base-version"), options, base_version);
    byId("version").hidden = versions.length < 2 && version === "";
    byId("base-version").parentElement.hidden = compare !== "versions";
    byId("compare").querySelector("[value=versions]").disabled = versions.length < 2;
  }

  #showTimelines({ compare, from, to, base_from, base_to }, shown) {
    const label = compare === "ranges" ? "New" : "Timeline";

    byId("base-timeline").hidden = compare !== "ranges";
    this.timeline.show({ ...shown, label, range: rangeOf(from, to) });
    if (compare === "ranges") {
      this.baseTimeline.show({ ...shown, label: "Baseline", range: rangeOf(base_from, base_to) });
    }
  }

  /** The moment and the number of requests tie each file to what is drawn. */
  #showDownloads(view, answer) {
    const { service, type, latest } = view;
    const [side, base] = sidesOf(view);
    const links = (prefix, label, chosen, { requests }) =>
      ["OTLP", "pprof"].map((format) => {
        const query = queryString({ service, type, latest, ...chosen, at: answer.at, requests });
        const ending = format.toLowerCase();
        const link = {
          id: prefix + ending,
          href: `api/profile.${ending}?${query}`,
          download: `${prefix}profile.${ending}`,
        };
        return requests > 0 && element("a", link, `${label} ${format}`);
      });

    patch(byId("downloads"), [
      ...links("", "Download", side, answer),
      ...(base ? links("base-", "Baseline", base, answer.base) : []),
    ]);
  }
}
