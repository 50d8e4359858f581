// A slot's table of arms, where the reader picks those to chart.

function armsTable(details, picked, onpick) {
  const rows = details.arms.toSorted(
    (a, b) => b.share - a.share || b.live - a.live || b.mean - a.mean,
  );
  const bids = rows.some((arm) => arm.bid != null);
  const newestPlan = Math.max(
    ...rows.map((arm) => arm.series.served.findLastIndex((part) => part != null)),
  );
  const earned = words.earned.toLowerCase();
  const plain = (title, meaning, value, text) => ({
    title,
    meaning,
    sort: value,
    show: (arm) => text(value(arm)),
  });
  let scale;

  const checkbox = (arm) =>
    element("input", {
      type: "checkbox",
      checked: picked.has(arm),
      style: `accent-color:${arm.colour}`,
      onchange() {
        if (!picked.delete(arm)) picked.add(arm);
        onpick();
      },
    });

  const columns = [
    {
      title: "Arm",
      meaning:
        "A candidate for the slot. Tick it to chart it. It has the same colour in every slot.",
      style: "text",
      sort: (arm) => arm.arm,
      show: (arm) => element("label", { class: "pick" }, checkbox(arm), name(arm.arm)),
    },
    {
      title: slates ? "Top share" : "Share",
      meaning: `The part of the ${slates ? "top position" : "traffic"} that the arm is to get now${data.holdout ? " outside the holdout" : ""}, and any limit that sets it.`,
      sort: (arm) => arm.share,
      show: (arm) =>
        arm.live
          ? [
              element("b", {}, share(arm.share)),
              arm.limit && element("small", { class: "limit" }, arm.limit),
            ]
          : element("span", { class: "quiet" }, "not live"),
    },
    slates &&
      plain(
        "On the page",
        "How often it is to be shown at any position.",
        (arm) => arm.on_page,
        share,
      ),
    plain(
      "Chance best",
      `The chance that it truly earns the most${bids ? ", bids included" : ""}. Shares are usually more decided than this.`,
      (arm) => (arm.live ? arm.prob_best : null),
      chance,
    ),
    newestPlan >= 0 && {
      title: "Last served",
      meaning: `Its part of the views in the period from ${timeline.labels[details.skipped + newestPlan]}, and the share planned then.`,
      sort: (arm) => arm.series.served[newestPlan],
      show: ({ series: { served, planned } }) => [
        share(served[newestPlan]),
        planned[newestPlan] != null && small(`plan ${share(planned[newestPlan])}`),
      ],
    },
    plain("Views", `The views counted ${since}.`, (arm) => arm.views, figure),
    plain(words.earned, `The ${earned} counted for those views.`, (arm) => arm.clicks, figure),
    plain(
      "Counted rate",
      `${words.earned} divided by views.`,
      (arm) => (arm.views ? arm.clicks / arm.views : null),
      rate,
    ),
    bids && {
      title: "Bid",
      meaning: `What each unit of ${earned} is worth. Beneath is bid × estimate for 1,000 views, by which arms compete.`,
      sort: (arm) => arm.bid,
      show: (arm) => [
        figure(arm.bid),
        arm.bid != null && small(`${figure(1000 * arm.bid * arm.mean)} per 1,000`),
      ],
    },
    {
      title: "Estimate",
      meaning: `The ${words.rate.toLowerCase()} that the bandit expects next${data.top_position}. It favours recent views and learns from other slots, so it can differ from the counted rate.`,
      sort: (arm) => arm.mean,
      show: (arm) => [
        element("b", {}, rate(arm.mean)),
        small(`${rate(arm.mean_low)} to ${rate(arm.mean_high)}`),
      ],
    },
    {
      title: "95% interval",
      meaning:
        "The dot is the estimate, and the bar is where the true figure very likely lies. Arms whose bars overlap much are not yet told apart.",
      style: "plot",
      head(shown) {
        const live = shown.filter((arm) => arm.live);
        scale = scaleOf(live.length ? live : rows);
        return [
          "95% interval",
          track(
            scale,
            "",
            scale.ticks.map((at) => tick(at, scale.text(at))),
          ),
        ];
      },
      show: (arm) =>
        arm.live &&
        track(
          scale,
          `color:${arm.colour};--low:${arm.mean_low};--high:${arm.mean_high};--mean:${arm.mean}`,
          [
            scale.ticks.map((at) => tick(at, null, scale.text(at))),
            element("span", { class: "span" }),
            element("span", { class: "dot" }),
          ],
        ),
    },
  ].filter(Boolean);

  const pickOnly = (arms) => () => {
    picked.clear();
    arms.forEach((arm) => picked.add(arm));
    table.draw();
    onpick();
  };
  const tools = element(
    "span",
    { class: "buttons" },
    button("Chart the main arms", pickOnly([...picked])),
    button("Untick all", pickOnly([])),
  );
  const table = listing({
    rows,
    columns,
    tools,
    noun: "arm",
    pageSize: 10,
    style: "cards",
    text: (arm) => arm.arm,
    alsoShow: (arm) => picked.has(arm),
  });
  return table.node;
}

const track = ({ from, to }, style, marks) =>
  element("div", { class: "track", style: `--from:${from};--to:${to};${style}` }, marks);
const tick = (at, text, phoneText) =>
  element("span", { class: "tick", style: `--at:${at}`, "data-text": phoneText }, text);

/** A scale that holds the arms' intervals, with the round ticks that fit. */
function scaleOf(arms) {
  const low = Math.min(...arms.map((arm) => Math.min(arm.mean_low, arm.mean)));
  const high = Math.max(...arms.map((arm) => Math.max(arm.mean_high, arm.mean)));
  const width = high - low || Math.abs(high) || 1;
  const power = 10 ** Math.floor(Math.log10(width / 2));
  const step = power * [5, 2.5, 2, 1].find((times) => times * power <= width / 2 || times === 1);
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
  const text = format({
    style: data.rewards ? "decimal" : "percent",
    maximumSignificantDigits: 12,
  });
  const crowded = sum(ticks.map((at) => text(at).length)) > 20;
  return { from: low, to: low + width, ticks: crowded ? [ticks[ticks.length >> 1]] : ticks, text };
}
