// Bars of the weight that arrived over time, on which the pointer or the keys select a range.

import { button, element, formatDuration, formatSpan, formatTime, formatValue } from "./common.js";
import { patch } from "./patch.js";

const STEP_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
const LEAST_BARS = 30;
const MOST_BARS = 120;
const LEAST_BAR_WIDTH = 7;

/** Bars begin at round times, so that they keep their contents as more arrives. */
function scaleFor(points, width) {
  const times = points.map(({ time }) => time);
  const oldest = times.reduce((a, b) => Math.min(a, b), times[0] ?? Date.now());
  const newest = times.reduce((a, b) => Math.max(a, b), oldest);
  const room = Math.max(LEAST_BARS, Math.min(MOST_BARS, width / LEAST_BAR_WIDTH));
  const needed = (newest - oldest) / 1000 / room;
  const step =
    1000 * (STEP_SECONDS.find((one) => one >= needed) ?? 3600 * Math.ceil(needed / 3600));
  const start = Math.floor(oldest / step) * step;

  return { start, step, count: Math.max(LEAST_BARS, Math.floor((newest - start) / step) + 1) };
}

export class Timeline {
  #shown = null;
  #scale = null;
  #drag = null; // The bars at which it began and is now. The scale stays as it is meanwhile.

  /** `onSelect(range)` gets the first and the last millisecond, or nothing for all the time. */
  constructor(root, onSelect) {
    this.onSelect = onSelect;
    this.caption = element("div", { className: "timeline-caption" });
    this.caption.onclick = ({ target }) => {
      if (target.name === "all") {
        this.track.focus(); // The button is about to go.
        onSelect([]);
      }
    };
    this.track = element("div", { className: "timeline-track", tabIndex: 0, role: "application" });
    this.track.ariaLabel = "Timeline. Arrows select, with Shift a longer range. Escape clears.";
    this.axis = element("div", { className: "timeline-axis muted" });
    root.append(this.caption, this.track, this.axis);
    this.#listen();
  }

  #listen() {
    const { track } = this;

    track.onpointerdown = (event) => {
      if (event.button === 0 && this.#scale) {
        track.setPointerCapture(event.pointerId);
        this.#drag = [this.#barAt(event), this.#barAt(event)];
        this.#draw();
      }
    };
    track.onpointermove = (event) => {
      if (this.#drag) {
        this.#drag[1] = this.#barAt(event);
        this.#draw();
      }
    };
    track.onpointerup = () => this.#drag && this.#select(this.#drag);
    track.onpointercancel = () => {
      this.#drag = null;
      this.#draw();
    };
    track.onkeydown = (event) => this.#press(event);
  }

  #barAt({ clientX }) {
    const { left, width } = this.track.getBoundingClientRect();
    return this.#within(Math.floor(((clientX - left) / width) * this.#scale.count));
  }

  #within(bar) {
    return Math.max(0, Math.min(this.#scale.count - 1, bar));
  }

  #barOf(time) {
    return Math.floor((time - this.#scale.start) / this.#scale.step);
  }

  #rangeOf(bars) {
    const { start, step } = this.#scale;
    return [start + Math.min(...bars) * step, start + (Math.max(...bars) + 1) * step - 1];
  }

  #select(bars) {
    this.#shown.range = this.#rangeOf(bars);
    this.#drag = null;
    this.#draw();
    this.onSelect(this.#shown.range);
  }

  #press(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];

    if (event.key === "Escape") {
      this.onSelect([]);
    } else if (move && this.#scale && !event.altKey && !event.metaKey) {
      const [first = -1, last = -1] = this.#shown.range.map((time) => this.#barOf(time));
      const bars = [first + (event.shiftKey ? 0 : move), last + move];

      event.preventDefault();
      this.#select(bars.map((bar) => this.#within(bar)));
    }
  }

  /** `shown` has the `points`, their sample `type`, the selected `range` and a `label`. */
  show(shown) {
    this.#shown = shown;
    if (!this.#drag) {
      this.#scale = scaleFor(shown.points, this.track.clientWidth);
    }
    this.#draw();
  }

  /** Snapshots of a level must not be added up, so a bar shows the largest. */
  #weights() {
    const { points, type } = this.#shown;
    const weights = new Array(this.#scale.count).fill(0);

    for (const { time, weight } of points) {
      const bar = this.#barOf(time);
      if (bar in weights) {
        weights[bar] = type.level ? Math.max(weights[bar], weight) : weights[bar] + weight;
      }
    }
    return weights;
  }

  #draw() {
    const { label, type } = this.#shown;
    const { start, step, count } = this.#scale;
    const range = this.#drag ? this.#rangeOf(this.#drag) : this.#shown.range;
    const [first, last] = range.map((time) => this.#barOf(time));
    const weights = this.#weights();
    const peak = Math.max(...weights) || 1;
    const bars = weights.map((weight, i) => {
      const title = `${formatTime(start + i * step)}: ${formatValue(weight, type.unit)}`;
      const bar = element("span", { title, className: i >= first && i <= last ? "selected" : "" });
      bar.style.setProperty("--height", weight > 0 ? `max(2px, ${(100 * weight) / peak}%)` : "0px");
      return bar;
    });
    const meaning = type.level ? "the largest snapshot in" : "what arrived in";
    const hasRange = range.length > 0;

    this.track.classList.toggle("has-range", hasRange);
    patch(this.track, bars);
    patch(this.caption, [
      element("b", {}, label),
      element(
        "span",
        { className: "muted" },
        hasRange ? formatSpan(range[0], range[1] + 1) : "Drag to select a range",
      ),
      hasRange && button({ name: "all" }, "Clear"),
    ]);
    patch(
      this.axis,
      [
        formatTime(start),
        `A bar is ${meaning} ${formatDuration(step / 1000)}`,
        formatTime(start + count * step),
      ].map((text) => element("span", {}, text)),
    );
  }
}
