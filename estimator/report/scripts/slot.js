// One slot's section: where it stands, its arms and its charts.

const PICKED_AT_FIRST = 8;
const detailsOf = new Map(data.details.map((details) => [details.slot, details]));

const flags = (slot) => slot.flags.map((flag) => element("span", { class: "flag" }, flag));
const loss = (slot) =>
  (slot.expected_loss ?? 1) < 0.0001 ? "under 0.01%" : usualRate(slot.expected_loss);
const liftTone = (slot) => (slot.lift_low > 0 ? "good" : slot.lift_high < 0 ? "bad" : "quiet");

function slotSection(slot, kept) {
  const keep = element("input", { type: "checkbox", checked: kept });
  const tools = element(
    "span",
    { class: "buttons" },
    element("label", { class: "pick" }, keep, "Keep open"),
  );
  const heading = element("h2", {}, element("bdi", {}, slot.slot));
  const node = element(
    "section",
    { class: "slot" },
    element("div", { class: "bar" }, heading, data.slots.length > 1 && tools),
    flags(slot),
    standing(slot),
  );
  const details = detailsOf.get(slot.slot);
  if (!details) {
    const command = `estimator report --slot='${slot.slot.replaceAll("'", "'\\''")}'`;
    const text = "This file does not hold this slot's arms and charts. To get them, run: ";
    node.append(
      element("p", { class: "callout" }, text, element("kbd", {}, element("bdi", {}, command))),
    );
    return { node, keep, draw() {} };
  }
  const picked = new Set(
    details.arms.slice(0, PICKED_AT_FIRST).filter((arm) => arm.live || arm.views),
  );
  const charts = slotCharts(details, picked);
  node.append(
    ...details.notes.map((text) => element("p", { class: "callout" }, text)),
    armsTable(details, picked, charts.draw),
    charts.node,
  );
  return { node, keep, draw: charts.draw };
}

function standing(slot) {
  if (slot.leader == null) return element("p", {}, "No arm is live.");
  return [
    element(
      "p",
      {},
      "The leader is ",
      element("b", {}, element("bdi", {}, slot.leader)),
      `, whose chance of being best is ${chance(slot.prob_best)}. `,
      element("b", { class: slot.decided && "good" }, slot.decided ? "Decided" : "Not decided"),
      slot.expected_loss == null
        ? "."
        : `: settling on it now is expected to lose ${loss(slot)} of what it earns.`,
    ),
    slot.lift != null &&
      element(
        "p",
        {},
        `${words.lift}: `,
        element("b", { class: liftTone(slot) }, change(slot.lift)),
        ` (95% interval ${change(slot.lift_low)} ${slot.lift_high == null ? "or more" : `to ${change(slot.lift_high)}`}).`,
      ),
  ];
}
