const charts = JSON.parse(document.getElementById("charts").textContent);
const templates = document.querySelectorAll("template.view");
const chooser = document.getElementById("segment");
const chosen = document.getElementById("chosen");

// Fills the places for charts inside an element, in their order.
function draw(element, { specs, datasets }) {
  const options = { actions: false, renderer: "svg", config: charts.config };
  const fitted = { width: "container", autosize: { type: "fit-x", contains: "padding" } };
  const places = [...element.querySelectorAll(".chart")];
  return Promise.all(places.map((place, at) => {
    const own = { [specs[at].data.name]: datasets[specs[at].data.name] };
    return vegaEmbed(place, structuredClone({ ...specs[at], ...fitted, datasets: own }), options);
  }));
}

let drawn = Promise.resolve([]);
async function choose(view) {
  const before = drawn;
  const wasOpen = chosen.querySelector("details")?.open;
  chooser.value = view;
  chosen.replaceChildren(templates[view].content.cloneNode(true));
  chosen.querySelector("details").open ||= wasOpen;
  drawn = draw(chosen, charts.views[view]);
  (await before).forEach((chart) => chart.finalize());
  await drawn;
  chosen.dataset.view = view;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (a.tagName === "TH") return direction * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value));
    return isNaN(x) - isNaN(y) || direction * (x - y) || 0; // undefined values go last, either way
  };
  body.append(...[...body.rows].sort(compare));
}

function filter(section, wanted) {
  for (const row of section.querySelector("tbody").rows) {
    const names = [...row.querySelectorAll("th")].map((cell) => cell.textContent).join(" ");
    row.hidden = !names.toLowerCase().includes(wanted.toLowerCase());
  }
}

chooser.addEventListener("change", () => choose(chooser.value));
const slicings = [...document.querySelectorAll(".slicing")].map((section, at) => {
  section.addEventListener("input", ({ target }) => filter(section, target.value));
  section.addEventListener("click", ({ target }) => {
    if (target.matches("thead button")) sortBy(target.parentElement);
    if (target.dataset.view) choose(target.dataset.view);
  });
  return draw(section, charts.slicings[at]);
});
await Promise.all([choose(0), ...slicings]);
document.body.dataset.ready = "";
