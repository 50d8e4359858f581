// A slot's charts together, for the arms that are picked.

function slotCharts(details, picked) {
  const history = historyOf(details);
  if (!history.whole.series.views.some(Boolean)) {
    const node = note("There is nothing to chart: this slot has had no views lately.");
    return { node, draw() {} };
  }
  const axis = timeAxis(history.edges, draw);
  const planned = details.arms.some((arm) => arm.series.planned.length);
  const figures = [shareChart(history, axis), rateChart(history, axis, draw)];
  if (planned) figures.push(planChart(history, axis));

  function draw() {
    const arms = details.arms.filter((arm) => picked.has(arm));
    figures.forEach((each) => each.draw(arms));
  }

  const hint = note(
    element(
      "span",
      { class: "screen" },
      touchOnly ? "Tap a chart for values. " : "Point at a chart for values, and drag to zoom. ",
    ),
    `Times are in ${data.zone}. `,
    details.skipped > 0 &&
      `To keep this file small, these charts skip the ${counted(details.skipped, "period")} before ${history.labels[0]}.`,
  );
  const node = element(
    "div",
    { class: "charts" },
    element("div", { class: "bar" }, hint, axis.buttons),
    figures.map(({ node }) => node),
    !planned &&
      note(
        "Planned and served shares cannot be compared: none of these periods was served under a publication on record.",
      ),
  );
  return { node, draw };
}
