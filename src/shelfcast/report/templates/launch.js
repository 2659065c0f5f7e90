{
  const FIRST = 12;
  const rows = [...document.querySelectorAll("#products tbody tr")];
  const [search, more, found] = ["find", "more", "found"].map((id) => document.getElementById(id));
  const texts = rows.map((row) => row.cells[0].textContent.toLowerCase());
  let all = false;

  const show = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    let matches = 0;
    rows.forEach((row, place) => {
      row.hidden = !words.every((word) => texts[place].includes(word));
      matches += !row.hidden;
      // Only the screen folds these away, so that print has every match.
      row.classList.toggle("later", !all && matches > FIRST);
    });
    more.hidden = matches <= FIRST;
    more.textContent = all ? `Show the first ${FIRST}` : `Show all ${matches.toLocaleString("en")}`;
    found.textContent = words.length ? `${matches} of ${rows.length} match “${search.value.trim()}”.` : "";
  };

  search.addEventListener("input", show);
  more.addEventListener("click", () => {
    all = !all;
    show();
  });
  show();
}
