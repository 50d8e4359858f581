// Which slots are open, and what follows from the address, the width, the theme and printing.

const OPEN_IF_NAMED = 10;
const shelf = document.getElementById("open");
const open = new Map();
const index = slotIndex((slot) => open.has(slot), visit);
const drawAll = () => open.forEach((section) => section.draw());

function show(slot, kept = false) {
  if (open.has(slot)) return;
  for (const [other, { node, keep }] of open) {
    if (keep.checked) continue;
    node.querySelectorAll(".js-plotly-plot").forEach((canvas) => Plotly.purge(canvas));
    node.remove();
    open.delete(other);
  }
  const section = slotSection(slot, kept);
  open.set(slot, section);
  shelf.append(section.node);
  index.draw();
  // The tables are painted first, since the charts take longer.
  requestAnimationFrame(() => setTimeout(() => open.get(slot)?.draw()));
}

function visit(slot) {
  show(slot);
  open.get(slot).node.scrollIntoView();
}

function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1)).get("slot");
  const slot = slots.find((each) => each.slot === wanted);
  if (slot) visit(slot);
}

if (slots.length) document.getElementById("index").append(index.node);
if (data.named) slots.slice(0, OPEN_IF_NAMED).forEach((slot) => show(slot, true));
followAddress();
if (slots.length && !open.size) show(slots[0]);
addEventListener("hashchange", followAddress);

let width = shelf.clientWidth;
new ResizeObserver(() => {
  if (printing || width === shelf.clientWidth) return;
  width = shelf.clientWidth;
  drawAll();
}).observe(shelf);

let folded = [];
function setPrinting(value) {
  printing = value;
  if (printing) folded = document.querySelectorAll("details:not([open])");
  folded.forEach((details) => (details.open = printing));
  drawAll();
}
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));

let dark = matchMedia("(prefers-color-scheme: dark)").matches;
document.getElementById("theme").onclick = () => {
  dark = !dark;
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
};
