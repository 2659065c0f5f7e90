const run = embedded("cards");
const [search, matches, table] = ["search", "matches", "series"].map(byId);
const headers = [...table.querySelectorAll("th")];
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const MOST_MATCHES = 8;
let order = { key: "ahead", sign: -1 };

for (const card of run.cards) {
  card.alerts = run.reasons.filter((_, place) => run.alerts[place] === card.name);
  // To a planner, "ok" would say that nothing is the matter. It says only that every model was fitted.
  const usual = card.silent ? `quiet for ${counted(card.silent, run.unit)}` : card.note;
  card.override = card.table.parts.find(([name]) => name === run.override)?.[1];
  card.note = [card.alerts.length && "alert", card.override && "overridden", card.status === "ok" ? usual : card.status].filter(Boolean).join(", ");
}

const opener = (card) => element("button", { type: "button", className: "name", onclick: () => show(card) }, card.name);

function written(card, key) {
  const value = card[key];
  if (typeof value !== "number") return value ?? "-";
  if (key === "ahead" || key === "missed") return units(value);
  const tenths = Math.round(10 * value);
  return `${key === "bias" && tenths > 0 ? "+" : ""}${(tenths / 10).toFixed(1)}%`;
}

function compare(one, other) {
  const [a, b] = [one[order.key], other[order.key]];
  if (a === null || b === null) return (a === null) - (b === null);
  return order.sign * (typeof a === "number" ? a - b : byName(a, b));
}

const wanted = () => search.value.toLowerCase().split(/\s+/).filter(Boolean);

function found() {
  const words = wanted();
  return run.cards.filter((card) => words.every((word) => `${card.name} ${card.note}`.toLowerCase().includes(word))).sort(compare);
}

// Whole words count first, so that 5 finds store 5 before store 15.
function best(cards) {
  const words = wanted();
  const whole = (card) => words.every((word) => card.name.toLowerCase().split(/\s+/).includes(word));
  return [...cards.filter(whole), ...cards.filter((card) => !whole(card))];
}

function list() {
  const cards = found();
  const cell = (card, { className, dataset: { key } }) => element("td", { className }, key === "name" ? opener(card) : written(card, key));
  table.tBodies[0].replaceChildren(...cards.map((card) => element("tr", {}, ...headers.map((header) => cell(card, header)))));
  for (const header of headers) {
    header.ariaSort = header.dataset.key !== order.key ? "none" : order.sign > 0 ? "ascending" : "descending";
  }
  byId("found").hidden = !search.value;
  byId("found").firstChild.textContent = `${cards.length} found for "${search.value}".`;
}

function suggest() {
  const cards = best(found());
  matches.replaceChildren(...cards.slice(0, MOST_MATCHES).map(opener));
  if (cards.length > MOST_MATCHES) matches.append(element("a", { href: "#all", onclick: dismiss }, `All ${cards.length} in the table`));
  if (!cards.length) matches.append(element("p", {}, byId("other") ? "No series on this page has that name." : "No series has that name."));
  if (!cards.length && byId("other")) matches.append(element("a", { href: "#all", onclick: dismiss }, "How to see any other"));
  matches.hidden = !wanted().length;
}

function dismiss() {
  matches.hidden = true;
}

for (const header of headers) {
  const key = header.dataset.key;
  header.onclick = () => {
    order = { key, sign: order.key === key ? -order.sign : key === "name" || key === "note" ? 1 : -1 };
    list();
  };
}
for (const button of document.querySelectorAll("[data-card]")) button.onclick = () => show(run.cards[button.dataset.card]);

search.oninput = () => {
  list();
  suggest();
};
search.onclick = suggest;
search.form.onsubmit = (event) => event.preventDefault();
search.form.onkeydown = (event) => {
  if (event.key === "Escape") {
    search.focus();
    dismiss();
  } else if (event.key === "Enter" && event.target === search && !event.isComposing) {
    // Otherwise the same key would go on to press the dialog's Close.
    event.preventDefault();
    const [first] = wanted().length ? best(found()) : [];
    if (first) show(first);
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    if (matches.hidden) suggest();
    const stops = [search, ...matches.querySelectorAll("button, a")];
    stops[stops.indexOf(event.target) + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }
};
for (const kind of ["click", "focusin"]) document.addEventListener(kind, ({ target }) => search.form.contains(target) || dismiss());
byId("found").lastChild.onclick = () => {
  search.value = "";
  list();
};
list();
