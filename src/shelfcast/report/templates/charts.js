const TOUCH = matchMedia("(pointer: coarse)").matches;
// In pixels: what A4 and Letter leave between their margins.
const PAPER_WIDTH = 680;

const known = (value) => value !== null && value !== undefined;

// A line shows nothing of a value between two gaps.
function markLonePoints(trace) {
  if (trace.type !== "scatter" || trace.mode !== "lines" || trace.connectgaps || trace.line?.width === 0) return;
  const size = trace.y.map((y, n) => (known(y) && !known(trace.y[n - 1]) && !known(trace.y[n + 1]) ? 5 : 0));
  const marker = { size, color: trace.line?.color, opacity: 1, line: { width: 0 } };
  if (size.includes(5)) Object.assign(trace, { mode: "lines+markers", marker });
}

// Plotly's own tooltip takes each line's nearest point, which may be another date's. One unseen line has them all.
function withOneTooltip(place, { data, layout }) {
  if (layout.hovermode !== "x unified" || layout.yaxis2 || !data.every((trace) => trace.type === "scatter")) return;
  const [low, high] = ["low", "high"].map((end) => data.find((trace) => trace.meta === end));
  const suffix = layout.yaxis.ticksuffix ?? "";
  const format = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" });
  const written = (value) => format.format(value) + suffix;
  const points = new Map();
  for (const trace of data.toReversed()) {
    const told = trace.hoverinfo !== "skip" && !(trace === low && high);
    trace.y.forEach((y, n) => {
      if (!told || !known(y)) return;
      if (!points.has(trace.x[n])) points.set(trace.x[n], { y, texts: [] });
      const from = trace === high && low ? `${written(low.y[n])} to ` : "";
      points.get(trace.x[n]).texts.push(`${trace.name}: <b>${from}${written(y)}</b>`);
    });
    Object.assign(trace, { hoverinfo: "skip", hovertemplate: undefined });
  }
  const x = [...points.keys()];
  if (layout.xaxis.type === "date") x.sort();
  const hours = x.some((one) => /\d:\d/.test(one)) ? ", %H:%M" : "";
  const heading = layout.xaxis.type === "date" ? `%{x|%a %-d %b %Y${hours}}` : `%{x} ${layout.xaxis.title?.text ?? ""}`;
  data.push({
    type: "scatter", mode: "lines", meta: "tooltip", name: "", showlegend: false, line: { width: 0 }, x,
    y: x.map((one) => points.get(one).y),
    text: x.map((one) => points.get(one).texts.join("<br>")),
    hovertemplate: `${heading}<br>%{text}<extra></extra>`,
    hoverlabel: { align: "left", bgcolor: "white", bordercolor: "#b0bec5", font: { color: "#263238" } },
  });
  Object.assign(layout, { hovermode: "x", hoverdistance: 20 });
  place.classList.add("one-tooltip");
}

// Plotly fits the height to all dates, so an old peak would flatten the recent ones.
function heightWithin(data, [first, last]) {
  let [low, high] = [0, 0];
  for (const trace of data) {
    trace.y.forEach((y, n) => {
      if (known(y) && trace.x[n] >= first && trace.x[n] <= last) [low, high] = [Math.min(low, y), Math.max(high, y)];
    });
  }
  const margin = 0.04 * (high - low || 1);
  return [low - margin, (high || 1) + margin];
}

// A slider would take a finger's swipe, and no key reaches it. The chart opens on the first span.
function offerSpans(place, { data, layout, spans }) {
  if (place.previousElementSibling?.matches(".spans")) place.previousElementSibling.remove();
  if (layout.xaxis?.rangeslider) spans ??= [["Recent", layout.xaxis.range], ["All dates", [data[0].x[0], data[0].x.at(-1)]]];
  if (!spans) return;
  delete layout.xaxis.rangeslider;
  const stacked = data.some((trace) => trace.type === "bar");
  const ranges = (ends) => Object.entries({ xaxis: [...ends], ...(!stacked && { yaxis: heightWithin(data, ends) }) });
  for (const [axis, range] of ranges(spans[0][1])) layout[axis].range = range;
  const group = Object.assign(document.createElement("div"), { className: "spans", role: "group", ariaLabel: "The time shown" });
  for (const [title, ends] of spans) {
    const button = Object.assign(document.createElement("button"), { textContent: title, ariaPressed: !group.children.length });
    button.onclick = () => {
      for (const other of group.children) other.ariaPressed = other === button;
      Plotly.relayout(place, Object.fromEntries(ranges(ends).map(([axis, range]) => [`${axis}.range`, range])));
    };
    group.append(button);
  }
  place.before(group);
}

function draw(place, figure) {
  figure.data.forEach(markLonePoints);
  withOneTooltip(place, figure);
  offerSpans(place, figure);
  const config = { displayModeBar: false, responsive: true, showTips: false };
  if (TOUCH) {
    // A swipe must scroll the page. A tap comes as a touch and as a click, which Plotly would take for a double one.
    figure.layout.dragmode = false;
    config.doubleClick = false;
    figure.layout.legend = { ...figure.layout.legend, itemclick: false, itemdoubleclick: false };
  }
  return Plotly.newPlot(place, figure.data, figure.layout, config);
}

for (const script of document.querySelectorAll(".chart > script")) {
  draw(script.parentElement, JSON.parse(script.textContent));
}

const plots = (within) => [...within.querySelectorAll(".js-plotly-plot")];
const refit = (place, width) => Plotly.relayout(place, { width, height: place.layout.height ?? place.clientHeight });
// A chart that was drawn while it was hidden has the wrong width.
document.addEventListener("toggle", ({ target }) => target.open && plots(target).forEach(Plotly.Plots.resize), true);
addEventListener("beforeprint", () => plots(document).forEach((place) => refit(place, PAPER_WIDTH)));
addEventListener("afterprint", () => plots(document).forEach((place) => refit(place, null)));
