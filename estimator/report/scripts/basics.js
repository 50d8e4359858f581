// The report's data, and the means to show it. Users' text only ever becomes text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const { words, timeline } = data;
const since = timeline.edges.length > 1 ? `since ${timeline.labels[0]}` : "so far";
const slates = data.positions > 1;

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

/** Replaces the children. Arrays are spread, and what is null or false is left out. */
function fill(node, ...children) {
  node.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false),
  );
  return node;
}

const name = (text) => element("bdi", { class: "name", title: text }, text);
const note = (...text) => element("p", { class: "note" }, text);
const small = (...text) => element("small", {}, text);
const button = (text, onclick, title) =>
  element("button", { onclick, title, "aria-label": title }, text);
const colourKey = (arm) =>
  element("span", { class: "key", style: `--colour:${arm.colour}` }, element("bdi", {}, arm.arm));

function format(options) {
  const numbers = new Intl.NumberFormat("en-US", options);
  return (value) => (Number.isFinite(value) ? numbers.format(value) : "–");
}

const tenths = { style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 };
const figure = format({
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
const change = format({ ...tenths, signDisplay: "exceptZero" });
const percent = format(tenths);
const share = (value) =>
  value > 0 && value < 0.0005 ? "<0.1%" : value >= 0.9995 && value < 1 ? ">99.9%" : percent(value);
const chance = (value) => share(value == null ? null : Math.min(Math.max(value, 1e-9), 1 - 1e-9));
const usualRate = format({ style: "percent", minimumFractionDigits: 2 });
const tinyRate = format({ style: "percent", maximumSignificantDigits: 2 });
const smallReward = format({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const largeReward = format({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const rate = data.rewards
  ? (value) => (Math.abs(value) < 1 ? smallReward : largeReward)(value)
  : (value) => (value > 0 && value < 0.001 ? tinyRate : usualRate)(value);
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);
