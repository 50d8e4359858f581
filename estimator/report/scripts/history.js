// A slot's charted periods, and the lines and sums that its charts make of them.

const GREY = "#98a2ae";
const MOST_MARKS = 150; // of one arm, before they hide each other
const SHARE_AXIS = { tickformat: ",.3~%" };

function historyOf(details) {
  const edges = timeline.edges.slice(details.skipped);
  const labels = timeline.labels.slice(details.skipped);
  const periods = edges.slice(1).map((_, at) => [at, at + 1]);
  const middle = ([first, stop]) => clock((edges[first] + edges[stop]) / 2);
  const times = edges.map(clock);

  function steps(values, line) {
    const [x, y] = [[], []];
    times.forEach((time, at) => {
      const [before, now] = [values[at - 1] ?? null, values[at] ?? null];
      // The step before a gap runs to its period's end.
      for (const value of now != null ? [now] : before != null ? [before, null] : []) {
        x.push(time);
        y.push(value);
      }
    });
    return { x, y, mode: "lines", line: { shape: "hv", ...line } };
  }

  const pool = (arm, arms) => {
    const pooled = (key) => periods.map(([at]) => sum(arms.map((each) => each.series[key][at])));
    return {
      arm,
      colour: GREY,
      series: { views: pooled("views"), clicks: pooled("clicks"), estimate: [] },
    };
  };
  const whole = pool("Whole slot", [...details.arms, details.rest]);
  return { details, edges, labels, times, periods, middle, steps, pool, whole };
}
