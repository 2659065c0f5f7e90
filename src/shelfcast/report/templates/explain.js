for (const button of document.querySelectorAll(".spanned button[data-view]")) {
  button.addEventListener("click", () => {
    for (const other of button.parentElement.children) other.setAttribute("aria-pressed", other === button);
    Plotly.relayout(button.closest(".spanned").querySelector(".chart"), JSON.parse(button.dataset.view));
  });
}

for (const button of document.querySelectorAll("#periods button")) {
  button.addEventListener("click", () => {
    const open = button.getAttribute("aria-expanded") === "false";
    button.setAttribute("aria-expanded", open);
    for (const row of button.closest("tbody").querySelectorAll("tr:not(.sum)")) row.hidden = !open;
  });
}
