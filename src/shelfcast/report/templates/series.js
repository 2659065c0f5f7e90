const { cards, blank } = JSON.parse(document.getElementById("cards").textContent);
const [search, table, dialog] = ["search", "series", "opened"].map((id) => document.getElementById(id));
const headers = [...table.querySelectorAll("th")];
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
let order = { key: "ahead", sign: -1 };

function written(card, key) {
  const value = card[key];
  if (typeof value !== "number") return value ?? "-";
  if (key === "ahead" || key === "missed") return value.toLocaleString("en", { maximumFractionDigits: +(value < 100) });
  return value.toFixed(1) + "%";
}

function compare(one, other) {
  const [a, b] = [one[order.key], other[order.key]];
  if (a === null || b === null) return (a === null) - (b === null);
  return order.sign * (typeof a === "number" ? a - b : byName(a, b));
}

function list() {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = cards.filter((card) => words.every((word) => `${card.name} ${card.status}`.toLowerCase().includes(word)));
  table.tBodies[0].replaceChildren();
  for (const card of found.sort(compare)) {
    const row = table.tBodies[0].insertRow();
    for (const header of headers) row.insertCell().textContent = written(card, header.dataset.key);
    const button = Object.assign(document.createElement("button"), { textContent: card.name, onclick: () => show(card) });
    row.cells[0].replaceChildren(button);
  }
  for (const header of headers) {
    header.ariaSort = header.dataset.key !== order.key ? "none" : order.sign > 0 ? "ascending" : "descending";
  }
  document.getElementById("found").textContent = `${found.length} shown`;
}

function show(card) {
  const figure = structuredClone(blank);
  figure.data = figure.data.filter((trace) => card.lines[trace.meta].length);
  for (const trace of figure.data) {
    trace.y = trace.x.map(() => null);
    for (const [start, values] of card.lines[trace.meta]) trace.y.splice(start, values.length, ...values);
  }
  dialog.querySelector("h3").textContent = card.name;
  dialog.querySelector("p").textContent = [card.model, card.reason].filter(Boolean).join(". ");
  dialog.showModal();
  draw(dialog.querySelector("div"), figure);
}

for (const header of headers) {
  const key = header.dataset.key;
  header.onclick = () => {
    order = { key, sign: order.key === key ? -order.sign : key === "name" || key === "status" ? 1 : -1 };
    list();
  };
}
for (const button of document.querySelectorAll("[data-card]")) button.onclick = () => show(cards[button.dataset.card]);
search.oninput = list;
list();
