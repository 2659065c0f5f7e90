function draw(place, figure) {
  return Plotly.newPlot(place, figure.data, figure.layout, { displayModeBar: false, responsive: true });
}

for (const script of document.querySelectorAll(".chart > script")) {
  draw(script.parentElement, JSON.parse(script.textContent));
}
