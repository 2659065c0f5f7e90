for (const button of document.querySelectorAll("#periods button")) {
  button.addEventListener("click", () => {
    const open = button.getAttribute("aria-expanded") === "false";
    button.setAttribute("aria-expanded", open);
    for (const row of button.closest("tbody").querySelectorAll("tr:not(.sum)")) row.hidden = !open;
  });
}
