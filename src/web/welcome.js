// What the status page shows until a profile arrives: the ways to send one.

import { button, counted, element, muted } from "./common.js";

const DEMO_STACKS = "main;parse 30\\nmain;render 70\\n";

/** The same two stacks, for a port that takes only OTLP. */
const DEMO_REQUEST = {
  resourceProfiles: [
    {
      resource: { attributes: [{ key: "service.name", value: { stringValue: "demo" } }] },
      scopeProfiles: [
        {
          profiles: [
            {
              sampleType: { typeStrindex: 4, unitStrindex: 5 },
              samples: [30, 70].map((value, i) => ({ stackIndex: i + 1, values: [value] })),
            },
          ],
        },
      ],
    },
  ],
  dictionary: {
    stringTable: ["", "main", "parse", "render", "samples", "count"],
    functionTable: [{}, ...[1, 2, 3].map((nameStrindex) => ({ nameStrindex }))],
    locationTable: [{}, ...[1, 2, 3].map((functionIndex) => ({ lines: [{ functionIndex }] }))],
    stackTable: [{}, { locationIndices: [2, 1] }, { locationIndices: [3, 1] }],
    mappingTable: [{}],
    linkTable: [{}],
    attributeTable: [{}],
  },
};

const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/** Where a sender reaches a listener. One on every interface is where this page is. */
function reachable({ endpoint }) {
  return endpoint.replace(/^(0\.0\.0\.0|\[::\]|)(?=:\d+$)/, location.hostname);
}

/** Every port serves HTTP as well as gRPC. */
function httpUrl(listener) {
  return `http${listener.tls ? "s" : ""}://${listener.unix ? "localhost" : reachable(listener)}`;
}

/** With curl, since the relay itself may be in a container, or not on the PATH. */
function demoCommand(listener) {
  const curl = [
    "curl -sS",
    listener.unix && `--unix-socket ${quoted(listener.endpoint)}`,
    listener.auth && '-H "authorization: Bearer $TOKEN"',
  ]
    .filter(Boolean)
    .join(" ");

  if (listener.pyroscope) {
    const url = quoted(`${httpUrl(listener)}/ingest?name=demo`);
    return `printf '${DEMO_STACKS}' | ${curl} --data-binary @- ${url}`;
  }
  const url = quoted(`${httpUrl(listener)}/v1development/profiles`);
  return `${curl} ${url} -H 'content-type: application/json' -d ${quoted(JSON.stringify(DEMO_REQUEST))}`;
}

function sendCommand(listener) {
  const { protocol, tls, unix, endpoint, auth } = listener;
  const url = `${protocol}${tls ? "s" : ""}://${unix ? `unix:${endpoint}` : reachable(listener)}`;
  return `profrelay send FILE --to ${url}${auth ? ' --header "authorization=Bearer $TOKEN"' : ""}`;
}

function way(title, text) {
  const code = element("code", {}, text);
  const copy = button({ name: "copy" }, "Copy");
  return element("div", {}, title, element("div", { className: "command" }, code, copy));
}

export function copyCommand(code) {
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent).catch(() => {}); // Then it is at least selected.
}

function ways(listeners) {
  const [otlp, pushed] = ["otlp", "pyroscope"].map((kind) => listeners.find((one) => one[kind]));
  const sdk = listeners.findLast(({ pyroscope, unix }) => pyroscope && !unix);
  const ebpf = listeners.find((one) => one.otlp && !one.unix && !one.auth);

  return [
    (pushed ?? otlp) && way("Try it now:", demoCommand(pushed ?? otlp)),
    otlp && way("One file, in any format:", sendCommand(otlp)),
    way(
      "For each file that a profiler writes into a folder, start the relay with --watch:",
      "profrelay --watch FOLDER",
    ),
    way(
      "For a Go service with net/http/pprof, start it with --scrape:",
      "profrelay --scrape http://localhost:6060",
    ),
    sdk
      ? way("Pyroscope's SDKs and Alloy push to this URL:", httpUrl(sdk))
      : way(
          "Pyroscope's SDKs push to an OTLP port's URL, with this key:",
          "receivers.otlp.pyroscope: true",
        ),
    ebpf &&
      way(
        "A whole host, with the OpenTelemetry eBPF profiler:",
        `sudo ebpf-profiler -collection-agent=${reachable(ebpf)}${ebpf.tls ? "" : " -disable-tls"}`,
      ),
  ];
}

export function welcome({ listeners, accepted }) {
  const places = listeners.map(({ protocol, endpoint }) => `${endpoint} (${protocol})`);
  const others = accepted.reduce((sum, { value }) => sum + value, 0);

  return [
    element("h3", {}, "No profile has arrived yet"),
    muted(places.length > 0 ? `Listening on ${places.join(", ")}.` : "No receiver has a port."),
    others > 0 &&
      element(
        "p",
        { className: "notice" },
        `Accepted so far: ${counted(others, "request")}, empty or of another signal.`,
      ),
    ...ways(listeners),
  ];
}
