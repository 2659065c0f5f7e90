const dialog = byId("opened");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const OURS = ["level", "season", "occasions", "correction", "override"];
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const replanned = ({ before, forecast }) => before?.some((value, step) => value !== forecast[step]);

function facts(card) {
  const { ahead, decimals } = card.table;
  const before = replanned(ahead) ? ` Before the plan it was ${units(total(ahead.before) / 10 ** decimals)}.` : "";
  const override = card.override ? ` Without overrides it would be ${units((total(ahead.forecast) - total(card.override)) / 10 ** decimals)}.` : "";
  const error = card[run.lead] === null ? "" : `In the backtest one ${run.unit} was off by ${written(card, run.lead)} (${run.lead.toUpperCase()}). `;
  const notes = [...card.alerts];
  if (card.silent && !notes.length) notes.push(`Nothing has sold in the last ${counted(card.silent, run.unit)}. Check the stock.`);
  if (card.reason) notes.push(`${card.status === "ok" ? capital(card.reason) : `${capital(card.status)}: ${card.reason}`}.`);
  return [
    element("p", {}, "Expect ", element("b", {}, units(card.ahead)), ` in the next ${run.span}.${override}${before} ${error}${card.cause}`),
    ...(notes.length ? [element("ul", { className: "warnings" }, ...notes.map((note) => element("li", {}, note)))] : []),
  ];
}

function figureOf(card) {
  const figure = structuredClone(run.blank);
  const { ahead, decimals } = card.table;
  for (const trace of figure.data) {
    const steps = trace.meta === "before" && !replanned(ahead) ? null : ahead[trace.meta];
    const runs = steps ? [[trace.x.length - steps.length, steps.map((one) => one / 10 ** decimals)]] : card.lines[trace.meta] ?? [];
    trace.y = trace.x.map(() => null);
    for (const [start, values] of runs) trace.y.splice(start, values.length, ...values);
  }
  figure.data = figure.data.filter((trace) => trace.y.some(known));
  figure.layout.height = byId("plot").clientHeight;
  return figure;
}

function days(card) {
  const { ahead, parts, decimals } = card.table;
  const fixed = new Intl.NumberFormat("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  const plain = (steps) => fixed.format(steps / 10 ** decimals);
  const signed = (steps) => (steps ? `${steps > 0 ? "+" : ""}${plain(steps)}` : "");
  const short = (steps) => number(steps / 10 ** decimals, decimals);
  const summed = (title, values, write, className = "") => ({ title, className, cells: values.map(write), sum: write(total(values)) });
  const columns = [summed("Forecast", ahead.forecast, plain, "lead")];
  if (ahead.low) {
    const cells = ahead.low.map((low, step) => (low === ahead.high[step] ? short(low) : `${short(low)} to ${short(ahead.high[step])}`));
    columns.push({ title: `Range, ${run.band[0]} to ${run.band.at(-1)}`, className: "", cells, sum: "" });
  }
  if (replanned(ahead)) columns.push(summed("Before the plan", ahead.before, plain));
  parts.forEach(([name, values], place) => columns.push(summed(OURS.includes(name) ? capital(name) : name.replaceAll("_", " "), values, place ? signed : plain, place ? "" : "first")));
  const row = (tag, first, text) => element("tr", {}, element(tag, {}, ...first), ...columns.map((one) => element(tag, { className: one.className }, text(one))));
  const named = (step) => [run.steps[step], ...(card.occasions[step] ? [element("small", {}, card.occasions[step])] : [])];
  return [
    element("thead", {}, row("th", [capital(run.unit)], (one) => one.title)),
    element("tbody", {}, ...run.steps.map((_, step) => row("td", named(step), (one) => one.cells[step]))),
    element("tfoot", {}, row("td", ["In all"], (one) => one.sum)),
  ];
}

function show(card) {
  const { cleaned } = card;
  const changed = cleaned ? ` Cleaning replaced ${counted(cleaned.replaced, "recorded value")} and filled ${counted(cleaned.filled, "gap")}: see "used instead" in the chart.` : "";
  byId("heading").textContent = card.name;
  byId("facts").replaceChildren(...facts(card));
  byId("days").replaceChildren(...days(card));
  byId("legend").hidden = !card.table.parts.length;
  byId("model").textContent = `Model: ${card.model}.${changed}`;
  if (matches.contains(document.activeElement)) search.focus();
  dialog.showModal();
  dialog.scrollTop = 0;
  draw(byId("plot"), figureOf(card));
}
