// A flame graph with its controls and its table of functions. The controls only change the view in
// the address, and everything is drawn from that.

import { changeView, currentView, onViewChange } from "./address.js";
import {
  button,
  counted,
  element,
  formatChange,
  formatShare,
  formatValue,
  listed,
  longName,
} from "./common.js";
import { FlameCanvas } from "./flame_canvas.js";
import { FlameTree, NONE, threadDepth, withoutThreads } from "./flame_tree.js";
import { FunctionTable } from "./function_table.js";
import { offer, patch } from "./patch.js";

/** The name that a search in quotes asks for; else undefined. */
const quotedName = (query) => /^"(.+)"$/s.exec(query)?.[1];

/** Text matches in any case. Between slashes it is a regular expression; null if a broken one. */
function matcher(query) {
  const [name, lower] = [quotedName(query), query.toLowerCase()];

  if (name !== undefined) {
    return (other) => other === name;
  }
  if (!/^\/.+\/$/.test(query)) {
    return (other) => other.toLowerCase().includes(lower);
  }
  try {
    const pattern = new RegExp(query.slice(1, -1));
    return (other) => pattern.test(other);
  } catch {
    return null;
  }
}

function typeOption(key) {
  const [, name, unit] = /^(.*)\/(.*)$/s.exec(key) ?? [key, key, ""];
  return [key, `${name || "untyped"} (${unit || "no unit"})`];
}

function swatch(colour, text) {
  const square = element("span", { className: "flame-swatch" });
  square.style.background = colour;
  return element("span", {}, square, text);
}

export class FlameView {
  #data = null;
  #choice = null; // The service and the sample type of the data.
  #shape = ""; // All that the trees were built from, but the data.
  #topDown = null;
  #problem = "";
  #functions = { tree: null, top: NONE, entries: [] };
  #found = null;
  #visited = new Set(); // The paths of the matches that Enter has zoomed to.

  /** Its owner answers a change of the view's `service` or `type` with a call of `show`. */
  constructor(root) {
    this.name = element("code", { className: "flame-name" });
    this.figures = element("span", { className: "flame-figures muted" });
    this.matches = element("span", { className: "flame-matches" });
    this.notice = element("span", { className: "notice" });
    this.legend = element("div", { className: "flame-legend muted" });
    const detail = element(
      "div",
      { className: "flame-detail" },
      this.name,
      this.figures,
      this.matches,
    );
    const panes = element("div", { className: "flame-panes" });

    this.#buildTools();
    root.append(this.tools, detail, panes, this.notice, this.legend);
    this.graph = new FlameCanvas(panes, {
      point: () => this.#describe(),
      zoom: (node) => this.#zoomTo(node),
      theme: () => this.#drawLegend(),
    });
    // Only a move by the keys is worth reading out, and not each update.
    this.graph.canvas.onfocus = () => this.name.setAttribute("aria-live", "polite");
    this.graph.canvas.onblur = () => this.name.removeAttribute("aria-live");
    this.table = new FunctionTable(panes, (name) => this.#pick(name));
    onViewChange(() => this.#draw());
  }

  #buildTools() {
    const chooser = (name, ariaLabel, alsoChanged) => {
      const onchange = ({ target }) => changeView({ [name]: target.value, ...alsoChanged });
      return element("select", { name, ariaLabel, onchange });
    };
    const direction = (name, text, callers) =>
      button({ name, onclick: () => this.#turn(callers) }, text);

    this.service = chooser("service", "Service", { zoom: undefined });
    this.type = chooser("type", "Sample type", {});
    this.down = direction("top-down", "Top-down", undefined);
    this.up = direction("bottom-up", "Bottom-up", "1");
    this.byThread = element("input", { name: "threads", type: "checkbox" });
    this.byThread.onchange = () => {
      const zoom = withoutThreads(currentView().zoom) || undefined;
      changeView({ threads: this.byThread.checked ? "1" : undefined, zoom });
    };
    this.reset = button({ name: "reset", onclick: () => this.#zoomTo(0) }, "Reset zoom");
    this.query = element("input", {
      type: "search",
      name: "search",
      ariaLabel: "Search",
      placeholder: 'Search: text, "name" or /pattern/',
      autocomplete: "off",
      spellcheck: false,
      oninput: () => this.#searchFor(this.query.value, { replace: "search" in currentView() }),
      onkeydown: (event) => this.#pressInSearch(event),
    });
    document.addEventListener("keydown", (event) => {
      if (event.key === "/" && event.target !== this.query && !event.ctrlKey && !event.metaKey) {
        event.preventDefault();
        this.query.select();
      }
    });
    this.tools = element(
      "div",
      { className: "flame-tools" },
      this.service,
      this.type,
      element("span", { className: "switch" }, this.down, this.up),
      element("label", {}, this.byThread, "By thread"),
      this.query,
      this.reset,
    );
  }

  #turn(callers) {
    if (callers !== currentView().callers) {
      changeView({ callers, zoom: undefined });
    }
  }

  #zoomTo(node) {
    changeView({ zoom: this.graph.tree?.path(node) || undefined });
  }

  #searchFor(query, options) {
    const { callers, search = "", zoom } = currentView();
    const changesTree = callers && quotedName(search) !== quotedName(query);

    this.#visited.clear();
    changeView({ search: query || undefined, zoom: changesTree ? undefined : zoom }, options);
  }

  #pick(name) {
    this.#searchFor(quotedName(this.query.value) === name ? "" : `"${name}"`);
  }

  #pressInSearch(event) {
    if (event.key === "Enter") {
      this.#zoomToNextMatch();
    } else if (event.key === "Escape") {
      event.preventDefault();
      this.#visited.clear();
      changeView({ search: undefined, zoom: undefined });
    }
  }

  #zoomToNextMatch() {
    const { tree } = this.graph;
    const nodes = this.#found?.nodes ?? [];
    const fresh = nodes.find((node) => !this.#visited.has(tree.path(node)));

    if (fresh === undefined) {
      this.#visited.clear();
    }
    if (nodes.length > 0) {
      this.#visited.add(tree.path(fresh ?? nodes[0]));
      this.#zoomTo(fresh ?? nodes[0]);
    }
  }

  /** `choice` has the `service` ("" for all) and the `type` to draw, and all `services` and `types`. */
  show(data, choice) {
    const { services, service, types, type } = choice;
    const isNew = service !== this.#choice?.service || type !== this.#choice?.type;
    const names = services.toSorted().map((name) => [name, name]);

    offer(this.service, [["", "All services"], ...names], service);
    offer(this.type, [...new Set([...types, type])].sort().map(typeOption), type);
    [this.#data, this.#choice, this.#shape] = [data, choice, ""];
    this.#draw(isNew);
  }

  #buildTopDown(splitAt) {
    this.#problem = "";
    try {
      return FlameTree.topDown(this.#data, { ...this.#choice, splitAt });
    } catch (error) {
      if (!(error instanceof RangeError) || splitAt === NONE) {
        throw error;
      }
      const whole = this.#buildTopDown(NONE);
      this.#problem = error.message;
      return whole;
    }
  }

  #placeGraph({ callers, threads, search = "", zoom }, isNew) {
    const splitAt = threads ? threadDepth(callers ? "" : zoom) : NONE;
    const callee = callers && quotedName(search);
    const shape = JSON.stringify([splitAt, callers, callee]);
    let { tree } = this.graph;

    if (shape !== this.#shape) {
      this.#topDown = this.#buildTopDown(splitAt);
      const starts = callee ? this.#topDown.search(matcher(search)).nodes : undefined;
      tree = callers ? this.#topDown.bottomUp(starts) : this.#topDown;
    }
    const { node, isExact } = tree.locate(zoom);

    if (tree !== this.graph.tree) {
      this.graph.show(tree, node, isNew || this.#shape !== "");
    } else if (node !== this.graph.zoomed) {
      this.graph.zoom(node);
    }
    this.#shape = shape;
    return isExact;
  }

  #draw(isNew = false) {
    const view = currentView();
    const { callers, threads, search = "", zoom } = view;

    if (this.query.value !== search) {
      this.query.value = search;
    }
    this.byThread.checked = Boolean(threads);
    this.down.ariaPressed = String(!callers);
    this.up.ariaPressed = String(Boolean(callers));
    this.reset.disabled = !zoom;
    if (this.#data) {
      this.#note(this.#placeGraph(view, isNew));
      this.#search(search);
      this.#describe();
      this.#drawTable(search);
      this.#drawLegend();
    }
  }

  #note(hasZoom) {
    const { whole, baseWhole, compares, negativeRows, isCut } = this.graph.tree;
    const cut = this.#data.stacks_cut;
    const sentences = [
      this.#problem,
      whole === 0 && "There are no samples to draw.",
      compares && baseWhole === 0 && "The baseline has no samples.",
      whole > 0 && !hasZoom && "These profiles lack the stack that you zoomed to.",
      cut > 0 && `The graph is at its limit: ${counted(cut, "stack")} cut short.`,
      isCut && "The graph is at its limit: the farthest callers are left out.",
      negativeRows > 0 && `Not drawn: ${counted(negativeRows, "stack")} of negative weight.`,
    ];

    patch(this.notice, [sentences.filter(Boolean).join(" ")]);
  }

  #amount(weight, baseWeight) {
    const { tree } = this.graph;
    const share = formatShare(weight, tree.whole);

    if (!tree.compares) {
      return `${formatValue(weight, tree.unit)} (${share})`;
    }
    const change = formatChange(tree.share(weight) - tree.baseShare(baseWeight));
    return `${formatShare(baseWeight, tree.baseWhole)} → ${share} (${change} points)`;
  }

  #describe() {
    const { tree, cursor } = this.graph;
    const [total, baseTotal] = [tree.total[cursor], tree.baseTotal[cursor]];
    const hasSelf = !tree.isBottomUp && !(tree.compares && cursor === 0);

    if (this.name.textContent !== tree.name(cursor)) {
      this.name.replaceChildren(longName(tree.name(cursor)));
      this.figures.replaceChildren();
    }
    patch(this.figures, [
      listed(
        this.#amount(total, baseTotal),
        tree.compares && [baseTotal, total].map((one) => formatValue(one, tree.unit)).join(" → "),
        hasSelf && `self ${this.#amount(tree.self[cursor], tree.baseSelf[cursor])}`,
        tree.type(cursor),
      ),
    ]);
  }

  #search(query) {
    const passes = query === "" ? undefined : matcher(query);
    let outcome = passes === null ? "Not a valid pattern" : "";

    this.#found = passes ? this.graph.tree.search(passes) : null;
    if (this.#found) {
      const { nodes, total, baseTotal } = this.#found;
      outcome = nodes.length > 0 ? `Matched ${this.#amount(total, baseTotal)}` : "No match";
    }
    patch(this.matches, [outcome]);
    // The callers of one function are all of interest, so they do not fade.
    const showsCallers = this.graph.tree.isBottomUp && quotedName(query);
    this.graph.highlight(showsCallers ? null : (this.#found?.frames ?? null));
  }

  /** A search narrows the table, but one for a name in quotes only marks its row. */
  #drawTable(query) {
    const tree = this.#topDown;
    const top = this.graph.tree === tree ? this.graph.zoomed : 0;
    const passes = (quotedName(query) === undefined && matcher(query)) || (() => true);

    if (this.#functions.tree !== tree || this.#functions.top !== top) {
      this.#functions = { tree, top, entries: tree.functions(top) };
    }
    const entries = this.#functions.entries.filter(({ name }) => passes(name));
    this.table.show(tree, entries, quotedName(query));
  }

  #drawLegend() {
    const { tree } = this.graph;
    const keys = "Click or Enter zooms · arrows move · Esc resets · / searches";
    const entries = tree?.compares
      ? [swatch("var(--gained)", "gained share"), swatch("var(--lost)", "lost share")]
      : (tree?.usedTypes ?? []).slice(0, 20).map((type) => swatch(this.graph.colour(type), type));

    patch(this.legend, [...entries, element("span", { className: "flame-keys" }, keys)]);
  }
}
