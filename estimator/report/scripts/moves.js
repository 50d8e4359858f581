// Large moves of a share, as marks on a chart and in words.

const MOVE_BADGE = {
  yref: "paper",
  y: 1,
  yanchor: "bottom",
  showarrow: false,
  width: 14,
  height: 14,
  borderpad: 0,
  bgcolor: GREY,
  font: { size: 10 },
};

function moveMarks({ details, times }) {
  const marks = details.moves.map((move, at) => ({ x: times[move.edge], text: String(at + 1) }));
  const line = { width: 1, dash: "dot" };
  return {
    shapes: marks.map(({ x }) => ({
      type: "line",
      x0: x,
      x1: x,
      yref: "paper",
      y0: 0,
      y1: 1,
      line,
    })),
    annotations: marks.map((mark) => ({ ...mark, ...MOVE_BADGE })),
  };
}

function movesNear({ details, edges }, axis, at) {
  const reach = timeline.period / 2 + (axis.range[1] - axis.range[0]) / 150;
  return details.moves.filter(
    (move) => Math.abs(edges[move.edge] - (edges[at] + edges[at + 1]) / 2) <= reach,
  );
}

function moveText(move) {
  return [
    element("time", {}, move.time),
    ": ",
    element("b", {}, element("bdi", {}, move.arm)),
    ` ${move.after > move.before ? "rose" : "fell"} from ${share(move.before)} to ${share(move.after)} in run ${move.run}`,
    move.cause ? `, because of ${move.cause}.` : ". Its cause is not known.",
  ];
}
