// The chart of counted and expected rates.

const HOUR = 3_600_000;
const HOURS_IN = { hour: 1, "6 hours": 6, day: 24, "3 days": 72, week: 168, "4 weeks": 672 };
const GROUPINGS = [
  ["period", 0],
  ...Object.entries(HOURS_IN)
    .map(([each, hours]) => [each, hours * HOUR])
    .filter(([, length]) => length > timeline.period),
];
const TO_MONDAY = 72 * HOUR; // time 0 is a Thursday

const total = (values, first, stop) => sum(values.slice(first, stop));

function rateChart(history, axis, redraw) {
  const { details, middle, steps, whole } = history;
  const options = GROUPINGS.map(([each]) => element("option", {}, `By ${each}`));
  const menu = element(
    "select",
    { "aria-label": "Time in each dot", class: "screen", onchange: redraw },
    options,
  );
  menu.selectedIndex = firstGrouping(history);

  function drawing(arms) {
    const [each, length] = GROUPINGS[menu.selectedIndex];
    const spans = spansOf(history, length);
    const views = (arm, span) => total(arm.series.views, ...span);
    const earned = (arm, span) => total(arm.series.clicks, ...span);
    const enough = (arm, span) => views(arm, span) >= details.enough_views;
    const shown = [...arms, whole];
    const seen = shown.flatMap((arm) =>
      spans.filter((span) => views(arm, span)).map((span) => enough(arm, span)),
    );
    const thin = seen.filter((drawn) => !drawn).length;
    const estimated = arms.some((arm) => arm.series.estimate.length);
    const x = spans.map(middle);
    const dots = shown.map((arm) => ({
      x,
      y: spans.map((span) => (enough(arm, span) ? earned(arm, span) / views(arm, span) : null)),
      mode: "lines+markers",
      marker: { color: arm.colour, size: spans.length > MOST_MARKS ? 3 : 5 },
      line: { color: `${arm.colour}66`, width: 1 },
    }));
    const lines = arms.map((arm) => steps(arm.series.estimate, { color: arm.colour, width: 2 }));
    const traces = [...dots.reverse(), ...lines.reverse()];
    const { range, above } = data.rewards ? {} : rateRange(traces, axis.range.map(clock));
    return {
      traces,
      spans,
      yaxis: data.rewards ? {} : { ...SHARE_AXIS, range },
      legend: shown,
      readout: (...span) =>
        readings(["Views", words.earned, "Counted", "Estimate"], shown, (arm) => [
          figure(views(arm, span)),
          figure(earned(arm, span)),
          rate(earned(arm, span) / views(arm, span)),
          rate(arm.series.estimate[span[1] - 1]),
        ]),
      caption: note(
        `Dots are counted, one for each ${each}. `,
        estimated && `Thick lines are what the bandit then expected${data.top_position}. `,
        above && "A few values lie above the scale: zoom in on them to see them. ",
        thin > 0 &&
          `${figure(thin)} of ${counted(seen.length, "dot")} had too few ${data.rewards ? "views" : words.earned.toLowerCase()} ` +
            `for a rate (under ${counted(Math.ceil(details.enough_views), "view")}), and are not drawn.`,
      ),
    };
  }

  return chart(words.rate, history, axis, drawing, menu);
}

/** The shortest that gives several arms a rate, or failing that the whole slot. */
function firstGrouping(history) {
  const found = GROUPINGS.findIndex(([, length]) => {
    const views = spansOf(history, length)
      .map((span) => total(history.whole.series.views, ...span))
      .filter(Boolean);
    const needed = (views.length < 12 ? 1 : 4) * history.details.enough_views;
    return views.length <= MOST_MARKS && sum(views) / views.length >= needed;
  });
  return found < 0 ? GROUPINGS.length - 1 : found;
}

function spansOf({ edges, periods }, length) {
  if (!length) return periods;
  const group = (at) => Math.floor((edges[at] + TO_MONDAY) / length);
  const firsts = periods.map(([at]) => at).filter((at) => !at || group(at) !== group(at - 1));
  return firsts.map((first, at) => [first, firsts[at + 1] ?? periods.length]);
}

/** From 0 to the rates in view, but for a few that would flatten all the others. */
function rateRange(traces, [from, to]) {
  const rates = traces.flatMap(({ x, y }) =>
    y.filter((value, at) => value > 0 && from <= x[at] && x[at] <= to),
  );
  rates.sort((a, b) => b - a);
  const top = Math.min(rates[0], 3 * rates[Math.floor(rates.length / 50)]) || 0.01;
  return { range: [-0.02 * top, 1.05 * top], above: rates[0] > top };
}
