// Draws a FlameTree with its root at the top, and follows the pointer and the keys on it.
// The canvas is only as tall as its window, and only frames of a visible width are visited, so
// the cost of a picture does not grow with the profile.

import { element } from "./common.js";
import { hashOf, NONE } from "./flame_tree.js";

const ROW = 19;
const LEAST_WIDTH = 0.5;
const LEAST_LABELLED_WIDTH = 32;
/** A comparison's colours are fullest at its largest change, or at this if that is less. */
const LEAST_FULL_CHANGE = 0.05;
const ZOOM_MILLISECONDS = 180;

/** Hue and saturation, by `profile.frame.type`. */
const TINTS = new Map([
  ["native", [24, 88]],
  ["kernel", [356, 72]],
  ["jvm", [138, 44]],
  ["go", [190, 62]],
  ["cpython", [216, 74]],
  ["v8js", [50, 80]],
  ["rust", [10, 44]],
  ["ruby", [334, 62]],
  ["php", [244, 52]],
  ["perl", [168, 44]],
  ["dotnet", [266, 56]],
  ["beam", [88, 48]],
  ["luajit", [228, 36]],
  ["thread", [214, 22]],
  ["unknown", [38, 30]],
  ["", [38, 6]],
]);

export class FlameCanvas {
  tree = null;
  zoomed = 0;
  cursor = 0;
  #matches = null;
  #range = [0, 1];
  #animation = 0;
  #colours = [];

  /** `on` has `point(node)` and `theme()`, and `zoom(node)`, which asks for a zoom. */
  constructor(parent, on) {
    this.on = on;
    this.canvas = element("canvas", { tabIndex: 0 });
    this.canvas.setAttribute("role", "application");
    this.canvas.setAttribute("aria-label", "Flame graph. Arrows move, Enter zooms, Escape resets.");
    this.sheet = element("div", {}, this.canvas);
    this.scroller = element("div", { className: "flame-scroller" }, this.sheet);
    parent.append(this.scroller);
    this.#readTheme();
    this.#listen();
  }

  #listen() {
    const { canvas, scroller } = this;

    canvas.addEventListener("pointermove", (event) => this.#point(this.#nodeAt(event)));
    canvas.addEventListener("pointerleave", () => this.#point(this.zoomed));
    canvas.addEventListener("click", (event) => {
      const node = this.#nodeAt(event);
      if (node !== NONE) {
        this.on.zoom(node);
      }
    });
    canvas.addEventListener("keydown", (event) => this.#press(event));
    scroller.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.#fit())).observe(scroller);
    window.addEventListener("resize", () => this.#fit());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.#readTheme();
      this.#draw();
      this.on.theme();
    });
  }

  #readTheme() {
    const style = getComputedStyle(this.scroller);
    const read = (name) => style.getPropertyValue(name).trim();

    this.#colours = [];
    this.theme = {
      lightness: Number(read("--frame-lightness")),
      saturation: Number(read("--frame-saturation")),
      text: read("--frame-text"),
      match: read("--match"),
      unchanged: read("--unchanged"),
      gained: read("--gained"),
      lost: read("--lost"),
      font: `11.5px ${style.fontFamily}`,
    };
  }

  /** The name varies the shade, so that neighbours of one type can be told apart. */
  colour(type, name) {
    const [hue, saturation] = TINTS.get(type) ?? [hashOf(type) % 360, 45];
    const shade = name ? (hashOf(name) % 11) - 5 : 0;
    const { theme } = this;
    return `hsl(${hue + shade} ${saturation * theme.saturation}% ${theme.lightness + shade * 0.8}%)`;
  }

  #changeColour(node) {
    const { theme, tree } = this;
    const change = tree.change(node);
    const strength = Math.sqrt(Math.abs(change) / Math.max(tree.largestChange, LEAST_FULL_CHANGE));
    const tint = change > 0 ? theme.gained : theme.lost;
    return `color-mix(in srgb, ${tint} ${Math.round(100 * strength)}%, ${theme.unchanged})`;
  }

  /** The cursor stays on its stack. So does the scrolling, unless `isNew`. */
  show(tree, zoomed, isNew) {
    const wasAtZoom = isNew || !this.tree || this.cursor === this.zoomed;

    cancelAnimationFrame(this.#animation);
    this.cursor = wasAtZoom ? zoomed : tree.locate(this.tree.path(this.cursor)).node;
    this.zoomed = zoomed;
    this.tree = tree;
    this.#matches = null;
    this.#colours = [];
    this.#range = this.#rangeOf(zoomed);
    this.#fit();
    if (isNew) {
      this.#moveTo(zoomed);
    }
  }

  /** `frames` marks the matching ones; null ends the search. */
  highlight(frames) {
    this.#matches = frames;
    this.#draw();
  }

  zoom(node) {
    const from = this.#range;
    const to = this.#rangeOf(node);
    const began = performance.now();
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    const step = () => {
      const progress = still ? 1 : Math.min(1, (performance.now() - began) / ZOOM_MILLISECONDS);
      const left = (1 - progress) ** 3;

      this.#range = to.map((end, i) => end + (from[i] - end) * left);
      this.#draw();
      if (progress < 1) {
        this.#animation = requestAnimationFrame(step);
      }
    };

    cancelAnimationFrame(this.#animation);
    this.#animation = requestAnimationFrame(step);
    this.zoomed = node;
    this.#fit();
    this.#moveTo(node);
  }

  #rangeOf(node) {
    return [this.tree.start[node], this.tree.start[node] + (this.tree.width[node] || 1)];
  }

  /** Makes the sheet as tall as the deepest frame that this zoom shows. */
  #fit() {
    const { tree, canvas, scroller } = this;
    if (!tree || scroller.clientWidth === 0) {
      return;
    }
    const least = (tree.width[this.zoomed] / scroller.clientWidth) * LEAST_WIDTH;
    let deepest = 0;

    tree.walk(this.zoomed, (node) => {
      deepest = tree.width[node] >= least ? Math.max(deepest, tree.depth[node]) : deepest;
      return tree.width[node] >= least;
    });
    this.sheet.style.height = `${(deepest + 1) * ROW}px`;
    canvas.style.height = `${scroller.clientHeight}px`;
    canvas.width = Math.round(scroller.clientWidth * devicePixelRatio);
    canvas.height = Math.round(scroller.clientHeight * devicePixelRatio);
    this.#draw();
  }

  #draw() {
    const { tree, theme, scroller } = this;
    if (!tree) {
      return;
    }
    const { clientWidth, clientHeight, scrollTop } = scroller;
    const context = this.canvas.getContext("2d");
    const [from, to] = this.#range;
    const scale = clientWidth / (to - from);

    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, clientWidth, clientHeight);
    context.font = theme.font;
    context.textBaseline = "middle";
    tree.walk(0, (node) => {
      const left = Math.max(0, (tree.start[node] - from) * scale);
      const right = Math.min(clientWidth, (tree.start[node] + tree.width[node] - from) * scale);
      const y = tree.depth[node] * ROW - scrollTop;
      const visible = right - left >= LEAST_WIDTH && y < clientHeight;

      if (visible && y > -ROW) {
        this.#drawFrame(context, node, left, Math.round(y), right - left);
      }
      return visible;
    });
  }

  #drawFrame(context, node, x, y, width) {
    const { tree, theme } = this;
    const frame = tree.frame[node];
    const matches = this.#matches?.[frame];
    const faded = this.#matches ? !matches : tree.depth[node] < tree.depth[this.zoomed];

    this.#colours[frame] ??= this.colour(tree.types[frame], tree.names[frame]);
    context.globalAlpha = faded ? 0.4 : 1;
    if (tree.compares) {
      context.fillStyle = this.#changeColour(node);
    } else {
      context.fillStyle = matches ? theme.match : this.#colours[frame];
    }
    context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
    if (width >= LEAST_LABELLED_WIDTH) {
      context.globalAlpha = faded ? 0.75 : 1;
      context.fillStyle = theme.text;
      const label = fitted(context, tree.names[frame], width - 9);
      context.fillText(label, x + 4, y + ROW / 2, width - 7);
    }
    if (node === this.cursor && node !== this.zoomed) {
      context.globalAlpha = 1;
      context.strokeStyle = theme.text;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(1, width - 2), ROW - 2);
    }
  }

  #nodeAt({ offsetX, offsetY }) {
    const { tree, scroller } = this;
    const [from, to] = this.#range;
    const at = from + (offsetX / scroller.clientWidth) * (to - from);
    const holds = (node) => tree.start[node] <= at && at < tree.start[node] + tree.width[node];
    let node = tree ? 0 : NONE;

    for (let y = offsetY + scroller.scrollTop; y >= ROW && node !== NONE; y -= ROW) {
      node = tree.callees(node).find(holds) ?? NONE;
    }
    return node;
  }

  #point(node) {
    const target = node === NONE ? this.zoomed : node;
    if (this.tree && target !== this.cursor) {
      this.cursor = target;
      this.#draw();
      this.on.point(target);
    }
  }

  /** Points at a node, and scrolls so that it and a few of its callees can be seen. */
  #moveTo(node) {
    const { scroller } = this;
    const y = this.tree.depth[node] * ROW;

    if (y < scroller.scrollTop || y + 3 * ROW > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = y - 3 * ROW;
    }
    this.#point(node);
  }

  /** Where an arrow key leads from the cursor, within the zoom. */
  #neighbour(key) {
    const { tree, cursor, zoomed } = this;
    const inside = tree.depth[cursor] > tree.depth[zoomed];

    if (key === "ArrowUp") {
      return Math.max(0, tree.caller[cursor]);
    }
    if (key === "ArrowDown" && tree.depth[cursor] < tree.depth[zoomed]) {
      let node = zoomed;
      while (tree.depth[node] > tree.depth[cursor] + 1) {
        node = tree.caller[node];
      }
      return node;
    }
    if (key === "ArrowDown") {
      return tree.callees(cursor).sort((a, b) => tree.width[b] - tree.width[a])[0] ?? cursor;
    }
    const siblings = inside ? tree.callees(tree.caller[cursor]) : [cursor];
    return siblings[siblings.indexOf(cursor) + (key === "ArrowLeft" ? -1 : 1)] ?? cursor;
  }

  #press(event) {
    if (!this.tree || event.altKey || event.ctrlKey || event.metaKey) {
      return;
    }
    if (event.key.startsWith("Arrow")) {
      this.#moveTo(this.#neighbour(event.key));
    } else if (event.key === "Enter" || event.key === " ") {
      this.on.zoom(this.cursor);
    } else if (event.key === "Escape") {
      this.on.zoom(0);
    } else {
      return;
    }
    event.preventDefault();
  }
}

/** A name that fits. It loses its path, its arguments and its start, and its last word last. */
function fitted(context, name, width) {
  const fits = (text) => context.measureText(text).width <= width;

  if (fits(name)) {
    return name;
  }
  const short = name.slice(name.lastIndexOf("/", name.search(/[(<[]|$/)) + 1) || name;
  const bare = short.replace(/(?<=.)\([^()]*\)$/, "").trimEnd();
  const room = Math.floor((bare.length * width) / context.measureText(bare).width) - 2;
  const word = /[^.:/]*$/.exec(bare)[0] || bare;
  const end = bare.slice(-room).replace(/^[.:/]+/, "");
  const cut = word.length <= room ? `…${end}` : `${word.slice(0, Math.max(1, room))}…`;

  return [short, bare].find(fits) ?? (word.length > room && fits(word) ? word : cut);
}
