const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);

// Children that are strings become text, so no name is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Making a format costs far more than using one.
const formats = [0, 1, 2, 3, 4].map((maximumFractionDigits) => new Intl.NumberFormat("en", { maximumFractionDigits }));
const number = (value, decimals = 0) => formats[decimals].format(value);
const units = (value) => number(value, Math.abs(value) >= 10 ? 0 : Math.abs(value) >= 1 ? 1 : 2);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// Paper cannot be unfolded. The other lists print as they are on the screen.
const unfolded = [];
addEventListener("beforeprint", () => {
  unfolded.push(...document.querySelectorAll(".printed:not([open])"));
  for (const one of unfolded) one.open = true;
});
addEventListener("afterprint", () => {
  for (const one of unfolded.splice(0)) one.open = false;
});
