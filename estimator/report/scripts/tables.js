// A table that can be searched, sorted and lengthened.
// A column has a title, a meaning, `show(row)`, and maybe `sort(row)`, `style` and `head()`.

function listing({ rows, columns, noun, pageSize, text, rowStyle, alsoShow, style, tools }) {
  const table = element("table", { class: style });
  const foot = element("div", { class: "bar" });
  let query = "";
  let length = pageSize;
  let order = null;

  const search = element("input", {
    type: "search",
    placeholder: `Search ${noun}s`,
    "aria-label": `Search ${noun}s`,
    oninput() {
      [query, length] = [search.value.trim().toLowerCase(), pageSize];
      draw();
    },
  });

  function sortBy(column) {
    const first = column.style?.includes("text") ? 1 : -1;
    const sign = order?.column === column ? -order.sign : first;
    const known = rows.map((row) => [column.sort(row), row]).filter(([key]) => key != null);
    known.sort(([a], [b]) => sign * (a < b ? -1 : a > b ? 1 : 0));
    rows = [...known.map(([, row]) => row), ...rows.filter((row) => column.sort(row) == null)];
    order = { column, sign };
    draw();
  }

  function heading(column, shown) {
    const sorted = order?.column === column && (order.sign > 0 ? "ascending" : "descending");
    const title = column.sort ? button(column.title, () => sortBy(column)) : column.title;
    const attributes = { class: column.style, title: column.meaning, "aria-sort": sorted };
    return element("th", attributes, column.head?.(shown) ?? title);
  }

  function cell(column, row, at) {
    const attributes = at ? { class: column.style, "data-label": column.title } : { scope: "row" };
    return element(at ? "td" : "th", attributes, column.show(row));
  }

  function draw() {
    const terms = query.split(/\s+/);
    const matches = (row) => terms.every((term) => text(row).toLowerCase().includes(term));
    const found = query ? rows.filter(matches) : rows;
    const shown = found.filter((row, at) => at < length || alsoShow?.(row));
    const head = element(
      "thead",
      {},
      element(
        "tr",
        {},
        columns.map((column) => heading(column, shown)),
      ),
    );
    const body = shown.map((row) =>
      element(
        "tr",
        { class: rowStyle?.(row) },
        columns.map((column, at) => cell(column, row, at)),
      ),
    );
    fill(table, head, element("tbody", {}, body));
    const resize = (to) => () => {
      length = to;
      draw();
    };
    const count = `${figure(shown.length)} of ${counted(found.length, query ? `matching ${noun}` : noun)}`;
    fill(
      foot,
      note(found.length ? count : `No ${noun} matches.`),
      element(
        "span",
        { class: "buttons" },
        shown.length < found.length && button("Show more", resize(length + 100)),
        length > pageSize && button("Show fewer", resize(pageSize)),
      ),
    );
  }

  const long = rows.length > pageSize;
  foot.hidden = !long;
  draw();
  const node = element(
    "div",
    { class: "listing" },
    long && element("div", { class: "bar" }, search, tools),
    element("div", { class: "scroll" }, table),
    foot,
    glossary(columns),
  );
  return { node, draw };
}

function glossary(columns) {
  const entries = columns.map(({ title, meaning }) => [
    element("dt", {}, title),
    element("dd", {}, meaning),
  ]);
  const summary = element("summary", {}, "What the columns mean");
  return element("details", { class: "glossary" }, summary, element("dl", {}, entries));
}
