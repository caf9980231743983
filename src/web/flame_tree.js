// The tree that one flame graph draws, made from the data that codec/flamegraph/tree.c writes.
// A node is an index into flat arrays. The root is 0, and parents come before their children.
// A parent is called `caller` and its children `callees`, though bottom-up it is the reverse.

export const NONE = -1;

/** Splitting by thread copies each shared caller once for every thread. */
const MAX_NODES = 3_000_000;
const MAX_BOTTOM_UP_NODES = 1_000_000;

/** A path names a stack in an address. It has a short hash for each frame, from the root. */
const PATH_STEP = ".";
const THREAD_MARK = "_";

export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) {
    hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  }
  return hash >>> 0;
}

const stepsOf = (path) => (path ? path.split(PATH_STEP) : []);
const isThreadStep = (step) => step.startsWith(THREAD_MARK);

export function withoutThreads(path) {
  return stepsOf(path)
    .filter((step) => !isThreadStep(step))
    .join(PATH_STEP);
}

/** Threads branch off right below the zoom, until the zoom goes into one of them. */
export function threadDepth(path) {
  const steps = stepsOf(path);
  return steps.some(isThreadStep) ? steps.findIndex(isThreadStep) : steps.length;
}

/** A sample type as the address and the relay name it. */
export function typeKey({ types, texts }, type) {
  return `${texts[types.name[type]]}/${texts[types.unit[type]]}`;
}

/** The rows of one sample type and one service (or all, for ""), in groups by thread. */
function chooseRows(data, { service, type, splitAt }) {
  const { series, lanes, rows, texts, weights } = data;
  const isChosen = series.type.map(
    (own, i) => typeKey(data, own) === type && (!service || texts[series.service[i]] === service),
  );
  const groups = new Map();
  let negative = 0;

  for (let row = 0; row < weights.length; row++) {
    const lane = rows.lane[row];
    if (!isChosen[lanes.series[lane]]) {
      continue;
    }
    if (weights[row] > 0 || data.base_weights?.[row] > 0) {
      const thread = splitAt === NONE ? 0 : lanes.thread[lane];
      if (!groups.has(thread)) {
        groups.set(thread, []);
      }
      groups.get(thread).push(row);
    }
    negative += weights[row] < 0 || data.base_weights?.[row] < 0 ? 1 : 0;
  }
  return { groups, negative };
}

export class FlameTree {
  // By node. `baseSelf` is all zeros unless the tree compares.
  caller = [NONE];
  frame = [0];
  self = [0];
  baseSelf = [0];
  isBottomUp = false;
  isCut = false;
  #steps = [];

  /** `names` and `types` are by frame. Frame 0 is the root's, and threads are added at the end. */
  constructor({ names, types, unit, compares, negativeRows }) {
    Object.assign(this, { names, types, unit, compares, negativeRows });
  }

  /**
   * `choice` has `service`, `type` and `splitAt`: the depth below which threads are kept apart, or
   * NONE. Throws a RangeError if the tree would be too large.
   */
  static topDown(data, choice) {
    const { frames, texts, types } = data;
    const { groups, negative } = chooseRows(data, choice);
    const tree = new FlameTree({
      names: frames.name.map((text, frame) => (frame > 0 ? texts[text] : "all")),
      types: frames.type.map((text, frame) => (frame > 0 ? texts[text] || "unknown" : "")),
      unit: texts[types.unit.find((_, type) => typeKey(data, type) === choice.type)] ?? "",
      compares: data.base_weights !== undefined,
      negativeRows: negative,
    });

    tree.#copyStacks(data, groups, choice.splitAt);
    tree.#finish();
    return tree;
  }

  /**
   * The same stacks, with each function's callers below it. They start at their leaves, or else at
   * `nodes`, with all the weight of those. Shares stay those of the whole profile.
   */
  bottomUp(nodes) {
    const tree = new FlameTree(this);
    const starts = nodes ?? [...this.self.keys()].filter((n) => this.self[n] + this.baseSelf[n]);
    const weights = nodes ? [this.total, this.baseTotal] : [this.self, this.baseSelf];

    tree.isBottomUp = true;
    tree.#copyCallers(this, starts, weights);
    tree.#finish(this.whole, this.baseWhole);
    return tree;
  }

  #add(caller, frame) {
    if (this.caller.length === MAX_NODES) {
      throw new RangeError("There are too many frames to split them by thread.");
    }
    this.frame.push(frame);
    this.self.push(0);
    this.baseSelf.push(0);
    return this.caller.push(caller) - 1;
  }

  #copyStacks({ nodes, rows, weights, base_weights, texts }, groups, splitAt) {
    const count = nodes.caller.length;
    const depth = new Int32Array(count);
    const shared = new Int32Array(count); // The copy of a node above the threads.
    const copy = new Int32Array(count); // What its callees hang from, in the thread at hand.
    const copiedFor = new Int32Array(count).fill(NONE);
    const path = [];

    for (const [thread, chosen] of groups) {
      const threadFrame = splitAt === NONE ? NONE : this.#addThread(texts[thread]);
      const enter = (at, node) => {
        copy[at] = depth[at] === splitAt ? this.#add(node, threadFrame) : node;
        copiedFor[at] = thread;
      };

      enter(0, 0);
      for (const row of chosen) {
        for (let at = rows.node[row]; copiedFor[at] !== thread; at = nodes.caller[at]) {
          path.push(at);
        }
        while (path.length > 0) {
          const at = path.pop();
          const node = shared[at] || this.#add(copy[nodes.caller[at]], nodes.frame[at]);

          depth[at] = depth[nodes.caller[at]] + 1;
          shared[at] = depth[at] <= splitAt ? node : 0;
          enter(at, node);
        }
        this.self[copy[rows.node[row]]] += Math.max(0, weights[row]);
        this.baseSelf[copy[rows.node[row]]] += Math.max(0, base_weights?.[row] ?? 0);
      }
    }
  }

  #addThread(name) {
    this.types.push("thread");
    return this.names.push(name || "[no thread]") - 1;
  }

  /** Goes level by level, so that the limit cuts the farthest callers. */
  #copyCallers(source, starts, [weights, baseWeights]) {
    const at = Int32Array.from(starts); // By stack: how far up it has been followed.
    const next = at.map((_, stack) => stack - 1); // The stacks of one node form a list.
    const first = [starts.length - 1];
    const child = new Int32Array(this.names.length); // By frame: the latest node that has it.

    for (let node = 0; node < this.caller.length; node++) {
      const isFull = this.caller.length >= MAX_BOTTOM_UP_NODES;

      for (let stack = first[node], after; stack !== NONE; stack = after) {
        const frame = source.frame[at[stack]];

        after = next[stack];
        if (frame === 0 || isFull) {
          this.isCut ||= frame !== 0;
          this.self[node] += weights[starts[stack]];
          this.baseSelf[node] += baseWeights[starts[stack]];
          continue;
        }
        if (this.caller[child[frame]] !== node) {
          child[frame] = this.#add(node, frame);
          first.push(NONE);
        }
        at[stack] = source.caller[at[stack]];
        next[stack] = first[child[frame]];
        first[child[frame]] = stack;
      }
    }
  }

  #finish(whole, baseWhole) {
    this.size = this.caller.length;
    this.total = this.#sum(this.self);
    this.baseTotal = this.#sum(this.baseSelf);
    this.whole = whole ?? this.total[0];
    this.baseWhole = baseWhole ?? this.baseTotal[0];
    this.width = this.total;
    if (this.compares) {
      // Both sides give width, so that what is new and what is gone can both be seen.
      this.width = this.total.map(
        (total, n) => this.share(total) + this.baseShare(this.baseTotal[n]),
      );
      this.largestChange = this.width.reduce(
        (most, _, n) => Math.max(most, Math.abs(this.change(n))),
        0,
      );
    }
    this.#link();
    this.#layOut();
  }

  #sum(own) {
    const total = Float64Array.from(own);
    for (let node = this.size - 1; node > 0; node--) {
      total[this.caller[node]] += total[node];
    }
    return total;
  }

  /** Callees are in the order of their names, so that the picture keeps its shape as data comes. */
  #link() {
    const { names, size } = this;
    const firstWith = new Int32Array(names.length).fill(NONE);
    const nextWith = new Int32Array(size);

    for (let node = 1; node < size; node++) {
      nextWith[node] = firstWith[this.frame[node]];
      firstWith[this.frame[node]] = node;
    }
    const used = [...names.keys()].filter((frame) => firstWith[frame] !== NONE);
    used.sort((a, b) => Number(names[a] < names[b]) - Number(names[a] > names[b]));
    this.usedTypes = [...new Set(used.map((frame) => this.types[frame]))].sort();
    this.firstCallee = new Int32Array(size).fill(NONE);
    this.nextSibling = new Int32Array(size).fill(NONE);
    for (const frame of used) {
      for (let node = firstWith[frame]; node !== NONE; node = nextWith[node]) {
        this.nextSibling[node] = this.firstCallee[this.caller[node]];
        this.firstCallee[this.caller[node]] = node;
      }
    }
  }

  #layOut() {
    this.start = new Float64Array(this.size);
    this.depth = new Uint16Array(this.size);
    for (let node = 0; node < this.size; node++) {
      let start = this.start[node];
      for (let at = this.firstCallee[node]; at !== NONE; at = this.nextSibling[at]) {
        this.start[at] = start;
        this.depth[at] = this.depth[node] + 1;
        start += this.width[at];
      }
    }
  }

  name(node) {
    return this.names[this.frame[node]];
  }

  type(node) {
    return this.types[this.frame[node]];
  }

  callees(node) {
    const found = [];
    for (let at = this.firstCallee[node]; at !== NONE; at = this.nextSibling[at]) {
      found.push(at);
    }
    return found;
  }

  /** Visits `top` and what is below it, but not what is below a node for which `visit` is false. */
  walk(top, visit) {
    const pending = [top];
    while (pending.length > 0) {
      const node = pending.pop();
      if (visit(node)) {
        for (let at = this.firstCallee[node]; at !== NONE; at = this.nextSibling[at]) {
          pending.push(at);
        }
      }
    }
  }

  share(weight) {
    return weight / (this.whole || 1);
  }

  baseShare(weight) {
    return weight / (this.baseWhole || 1);
  }

  /** By how much the node's share has risen from the baseline's. */
  change(node) {
    return this.share(this.total[node]) - this.baseShare(this.baseTotal[node]);
  }

  #step(node) {
    const frame = this.frame[node];
    const mark = this.types[frame] === "thread" ? THREAD_MARK : "";

    this.#steps[frame] ??=
      mark + (hashOf(`${this.types[frame]} ${this.names[frame]}`) % 36 ** 5).toString(36);
    return this.#steps[frame];
  }

  path(node) {
    const steps = [];
    for (let at = node; at > 0; at = this.caller[at]) {
      steps.push(this.#step(at));
    }
    return steps.reverse().join(PATH_STEP);
  }

  /** The node of a path. If the tree lacks it, the nearest of its callers. */
  locate(path) {
    let node = 0;

    for (const step of stepsOf(path)) {
      const callee = this.callees(node).find((at) => this.#step(at) === step);
      if (callee === undefined) {
        return { node, isExact: false };
      }
      node = callee;
    }
    return { node, isExact: true };
  }

  /** The frames whose name passes, and the outermost nodes that have them, widest first. */
  search(passes) {
    const frames = Uint8Array.from(this.names, (name, frame) => frame > 0 && passes(name));
    const found = { frames, nodes: [], total: 0, baseTotal: 0 };

    this.walk(0, (node) => {
      if (frames[this.frame[node]]) {
        found.nodes.push(node);
        found.total += this.total[node];
        found.baseTotal += this.baseTotal[node];
      }
      return !frames[this.frame[node]];
    });
    found.nodes.sort((a, b) => this.width[b] - this.width[a]);
    return found;
  }

  /** The functions at and below `top`, of a top-down tree. Recursion counts once in a total. */
  functions(top) {
    const byName = new Map();
    const byFrame = [];
    const entryOf = (frame) => {
      const name = this.names[frame];
      if (!byName.has(name)) {
        byName.set(name, { name, self: 0, total: 0, baseSelf: 0, baseTotal: 0, last: NONE });
      }
      return byName.get(name);
    };
    const stack = []; // By depth: the function of the node at hand, and those of its callers.

    this.walk(top, (node) => {
      const [frame, depth] = [this.frame[node], this.depth[node]];
      const isFunction = frame > 0 && this.types[frame] !== "thread";

      if (isFunction) {
        byFrame[frame] ??= entryOf(frame);
      }
      const entry = isFunction ? byFrame[frame] : stack[depth - 1];
      stack[depth] = entry;
      if (isFunction && !(entry.last < depth && stack[entry.last] === entry)) {
        entry.last = depth; // Where it was outermost.
        entry.total += this.total[node];
        entry.baseTotal += this.baseTotal[node];
      }
      if (entry) {
        entry.self += this.self[node];
        entry.baseSelf += this.baseSelf[node];
      }
      return true;
    });
    return [...byName.values()];
  }
}
