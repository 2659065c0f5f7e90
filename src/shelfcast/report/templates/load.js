const cover = embedded("cover");

const STATUS_NOTES = { fallback: "forecast in a simpler way", new: "new, with no history", ended: "ended" };

function lines(site) {
  const headings = [cover.product.join(" / ") || "Series", "Expected", "To load"];
  const rows = site.lines.map(([name, keys, expected, load, status]) => {
    const note = STATUS_NOTES[status] ? [element("small", {}, STATUS_NOTES[status])] : [];
    const cells = [[name || keys.join(" / "), ...note], [expected ? number(expected) : "under 1"], [number(load)]];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, ...cell)));
  });
  const head = element("thead", {}, element("tr", {}, ...headings.map((title) => element("th", {}, title))));
  // A long list's second sheet must say whose it is.
  if (site.name) head.querySelector("th").prepend(element("span", { className: "paper" }, `${site.name}: `));
  return element("table", { className: "texts-1" }, head, element("tbody", {}, ...rows));
}

for (const site of cover.sites) {
  const size = ` ${counted(total(site.lines.map((line) => line[3])), "unit")} in ${counted(site.lines.length, "line")}`;
  const dates = element("span", { className: "paper" }, `For ${cover.dates}`);
  const summary = element("summary", {}, site.name || "All series", element("span", {}, size), dates);
  byId("sites").append(element("details", { className: "printed", open: cover.sites.length === 1 && site.lines.length <= 15 }, summary, lines(site)));
}

byId("print").onclick = () => {
  document.body.classList.add("loading");
  print();
};
addEventListener("afterprint", () => document.body.classList.remove("loading"));

// As in the run's exports, text that a spreadsheet would run as a formula gets an apostrophe.
const field = (value) => (typeof value === "number" ? value : `"${value.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`);

byId("download").onclick = () => {
  const rows = cover.sites.flatMap((site) =>
    site.lines.map(([, keys, expected, load, status]) => [...site.keys, ...keys, ...cover.ends, expected, load, status]),
  );
  const heading = [...cover.site, ...cover.product, "from", "to", "expected", "load", "status"];
  const text = [heading, ...rows].map((row) => `${row.map(field).join(",")}\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: `load-${cover.ends[0].slice(0, 10)}.csv` }).click();
};
