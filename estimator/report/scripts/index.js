// The list of slots.

const FIELDS =
  "slot flags views clicks leader decided prob_best expected_loss lift lift_low lift_high".split(" ");
const slots = data.slots.map((row) => {
  const slot = {};
  FIELDS.forEach((field, at) => (slot[field] = row[at]));
  return slot;
});

const addressOf = (slot) => `#${new URLSearchParams({ slot: slot.slot })}`;

function slotIndex(isOpen, onopen) {
  const counts = (slot) => (slot.views ? slot.clicks / slot.views : null);
  const columns = [
    {
      title: "Slot",
      meaning:
        "A place to fill, and anything that the health checks found there. Those in trouble come first, then the largest. Choose one to see its arms and charts.",
      style: "text",
      sort: (slot) => slot.slot,
      show: (slot) => [
        element("a", { href: addressOf(slot), onclick: () => onopen(slot) }, name(slot.slot)),
        flags(slot),
      ],
    },
    {
      title: "Views",
      meaning: `The views counted ${since}.`,
      sort: (slot) => slot.views,
      show: (slot) => figure(slot.views),
    },
    {
      title: words.rate,
      meaning: `${words.earned} divided by those views.`,
      style: "wide",
      sort: counts,
      show: (slot) => rate(counts(slot)),
    },
    {
      title: "Lift",
      meaning: `${words.lift}: what the bandit gained here. It is grey while it could be chance, and a dash where the data is too little. Among many slots, a few look proven by luck.`,
      style: "wide",
      sort: (slot) => slot.lift,
      show: (slot) => element("span", { class: liftTone(slot) }, change(slot.lift)),
    },
    {
      title: "Leader",
      meaning: "The live arm that is likeliest to be best.",
      style: "text",
      sort: (slot) => slot.leader,
      show: (slot) => (slot.leader == null ? "–" : name(slot.leader)),
    },
    {
      title: "Chance best",
      meaning: "The chance that the leader truly is the best.",
      style: "wide",
      sort: (slot) => slot.prob_best,
      show: (slot) => chance(slot.prob_best),
    },
    {
      title: "Expected loss",
      meaning:
        "What settling on the leader now is expected to lose, as a part of what it earns. The slot is decided once that is negligible.",
      style: "wide",
      sort: (slot) => slot.expected_loss,
      show: (slot) => [
        slot.decided && element("span", { class: "good" }, "decided · "),
        loss(slot),
      ],
    },
  ];
  return listing({
    rows: slots,
    columns,
    noun: "slot",
    pageSize: 10,
    text: (slot) => `${slot.slot} ${slot.leader ?? ""} ${slot.flags.join(" ")}`,
    rowStyle: (slot) => isOpen(slot) && "open",
  });
}
