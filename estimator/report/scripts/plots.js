// Plotly, on a time axis that a slot's charts share. It is given no text of the user's, since it
// reads labels as markup: legends and hover values are our own elements.

const PRINTED_WIDTH = 670;
const touchOnly = matchMedia("(hover: none)").matches;
let printing = false;

/** The library is most of the page's work, so it starts only when a chart is drawn. */
function plotly() {
  if (!window.Plotly)
    document.head.append(element("script", {}, document.getElementById("plotly").text));
  return window.Plotly;
}

// Times are wall-clock times written as UTC, so the reader's own zone plays no part.
const clock = (time) => new Date(time).toISOString().slice(0, 19);
function timeOf(text) {
  const [year, month, ...rest] = text.split(/[-: T]/).map(Number);
  return Date.UTC(year, month - 1, ...rest);
}

/** The part of `edges` that is in view. `onchange` is called when it moves. */
function timeAxis(edges, onchange) {
  const whole = [edges[0], edges.at(-1)];
  const axis = {
    range: whole,
    set([from, to] = whole) {
      const width = Math.min(Math.max(to - from, timeline.period), whole[1] - whole[0]);
      const start = Math.max(Math.min(from, whole[1] - width), whole[0]);
      axis.range = [start, start + width];
      onchange();
    },
  };
  const move = (left, right) => () => {
    const [from, to] = axis.range;
    axis.set([from + left * (to - from), to + right * (to - from)]);
  };
  axis.buttons = element(
    "span",
    { class: "buttons" },
    button("‹", move(-0.5, -0.5), "Earlier"),
    button("›", move(0.5, 0.5), "Later"),
    button("+", move(0.5, 0), "Zoom in"),
    button("−", move(-1, 0), "Zoom out"),
    button("All", () => axis.set()),
  );
  return axis;
}

/** A figure. `drawingOf(arms)` gives its traces, the [first, stop) edges of its `spans`, and their `readout`. */
function chart(title, { labels, middle }, axis, drawingOf, control) {
  const canvas = element("div", { class: "canvas", role: "img", "aria-label": title });
  const box = element("div", { class: "readout", hidden: true });
  const below = element("figcaption");
  const heading = element("div", { class: "bar" }, element("h3", {}, title), control);
  const node = element("figure", {}, heading, canvas, box, below);
  if (!touchOnly) canvas.onmouseleave = () => (box.hidden = true);
  let current;

  function hover({ points: [point] }) {
    const [first, stop] = current.spans[point.pointIndex];
    fill(
      box,
      element("b", {}, `${labels[first]} to ${labels[stop]}`),
      current.readout(first, stop),
    );
    box.hidden = false;
    const x = point.bbox.x0 - canvas.offsetLeft;
    const left = x > node.clientWidth / 2 ? x - box.offsetWidth - 16 : x + 16;
    box.style.left = `${Math.max(Math.min(left, node.clientWidth - box.offsetWidth), 0)}px`;
  }

  function zoom(event) {
    const range = [event["xaxis.range[0]"], event["xaxis.range[1]"]];
    if (range.every(Boolean)) axis.set(range.map(timeOf));
  }

  function draw(arms) {
    const drawing = drawingOf(arms);
    const { traces, spans, yaxis, legend, caption, layout } = drawing;
    const x = spans.map(middle);
    // One unseen point a span takes the pointer, so that gaps can be read too.
    const target = {
      x,
      y: x.map(() => 0),
      yaxis: "y2",
      mode: "lines",
      line: { width: 0 },
      hoverinfo: "none",
    };
    plotly().react(
      canvas,
      [...traces.map((trace) => ({ ...trace, hoverinfo: "skip" })), target],
      {
        width: printing ? PRINTED_WIDTH : canvas.clientWidth,
        height: canvas.clientHeight || 230,
        margin: { l: 52, r: 14, t: 20, b: 44 },
        font: { family: "system-ui, sans-serif", size: 11 },
        paper_bgcolor: "transparent",
        plot_bgcolor: "transparent",
        showlegend: false,
        hovermode: "x",
        hoverdistance: -1,
        dragmode: touchOnly ? false : "zoom", // a finger must still scroll the page
        xaxis: {
          type: "date",
          range: axis.range.map(clock),
          showgrid: false,
          showline: true,
          ticks: "outside",
          tickangle: 0,
          tickformatstops: [{ dtickrange: [null, 86_399_999], value: "%H:%M\n%b %-d" }],
          showspikes: true,
          spikemode: "across",
          spikethickness: -1,
          spikedash: "solid",
        },
        yaxis: {
          fixedrange: true,
          zeroline: false,
          automargin: true,
          nticks: 6,
          ticklabelstandoff: 4,
          ...yaxis,
        },
        yaxis2: { overlaying: "y", visible: false, fixedrange: true },
        ...layout,
      },
      {
        displayModeBar: false,
        showTips: false,
        doubleClick: false,
        showAxisRangeEntryBoxes: false,
      },
    );
    if (!current) {
      canvas.on("plotly_hover", hover);
      canvas.on("plotly_click", hover); // a tap
      canvas.on("plotly_relayout", zoom);
      canvas.on("plotly_doubleclick", () => axis.set());
    }
    current = drawing;
    box.hidden = true;
    fill(below, element("div", { class: "legend" }, legend.map(colourKey)), caption);
  }

  return { node, draw };
}

/** The hover values: a row for each arm, from `values(arm)`. */
function readings(titles, arms, values) {
  const row = (first, tag, cells) =>
    element(
      "tr",
      {},
      element("th", {}, first),
      cells.map((cell) => element(tag, {}, cell)),
    );
  const body = element(
    "tbody",
    {},
    arms.map((arm) => row(colourKey(arm), "td", values(arm))),
  );
  return element("table", {}, element("thead", {}, row("", "th", titles)), body);
}
