// The charts of shares: what was shown, and how that compares with the plan.

function shareChart(history, axis) {
  const { details, times, periods, pool, whole } = history;
  return chart("Share of views", history, axis, (arms) => {
    const others = pool("Other arms", [
      ...details.arms.filter((arm) => !arms.includes(arm)),
      details.rest,
    ]);
    const shown = others.series.views.some(Boolean) ? [...arms, others] : arms;
    const part = (arm, at) => (arm.series.views[at] ?? 0) / whole.series.views[at];
    const unlisted = details.all_moves > details.moves.length;
    return {
      traces: shown.map((arm) => ({
        x: times,
        y: times.map((_, at) => part(arm, Math.min(at, periods.length - 1)) || 0),
        stackgroup: "all",
        fillcolor: arm.colour,
        line: { shape: "hv", width: 0 },
      })),
      spans: periods,
      yaxis: { ...SHARE_AXIS, range: [0, 1], dtick: 0.25 },
      layout: moveMarks(history),
      legend: shown,
      readout: (at) => [
        whole.series.views[at]
          ? readings(["Share", "Views"], shown, (arm) => [
              share(part(arm, at)),
              figure(arm.series.views[at] ?? 0),
            ])
          : note("No views."),
        movesNear(history, axis, at).map((move) => element("p", {}, moveText(move))),
      ],
      caption: [
        note(
          `Each step is one period (${data.period})${slates ? ", over all positions" : ""}, and a blank had no views. `,
          details.moves.length > 0 && [
            `Numbers mark moves of ${100 * data.large_move} points or more${slates ? " at the top position" : ""}`,
            unlisted ? `: the ${details.moves.length} largest of ${details.all_moves}.` : ".",
          ],
        ),
        element(
          "ol",
          { class: "moves" },
          details.moves.map((move) => element("li", {}, moveText(move))),
        ),
      ],
    };
  });
}

function planChart(history, axis) {
  const { periods, middle, steps } = history;
  return chart("Planned against served", history, axis, (arms) => {
    const lines = arms.map((arm) => steps(arm.series.planned, { color: arm.colour, width: 2 }));
    const crowded = axis.range[1] - axis.range[0] > MOST_MARKS * timeline.period;
    const x = periods.map(middle);
    const served = arms.map(({ series, colour }) =>
      crowded
        ? steps(series.served, { color: colour, width: 0.7 })
        : {
            x,
            y: series.served,
            mode: "markers",
            marker: { color: colour, size: 7, symbol: "circle-open" },
          },
    );
    return {
      traces: [...lines.reverse(), ...served.reverse()],
      spans: periods,
      yaxis: { ...SHARE_AXIS, rangemode: "tozero" },
      layout: moveMarks(history),
      legend: arms,
      readout: (at) =>
        readings(["Planned", "Served"], arms, ({ series }) => [
          share(series.planned[at]),
          share(series.served[at]),
        ]),
      caption: note(
        `Thick lines are the shares that were published, and ${crowded ? "thin ones" : "rings"} those that were served. The two should agree. `,
        "A blank had no views or no publication on record. ",
        slates && "This is the top position, if the logs give positions. ",
        data.holdout && "The holdout is left out.",
      ),
    };
  });
}
