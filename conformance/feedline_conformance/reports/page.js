"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const [search, outcome, shown] = all("#search, #outcome, #shown");

function filterScenarios() {
  const words = search.value.toLowerCase().split(/\s+/);
  const rows = all("tr.scenario");
  for (const row of rows) {
    const text = row.dataset.words.toLowerCase();
    const hasOutcome = !outcome.value || row.querySelector(`.pill.${outcome.value}`);
    row.hidden = !(hasOutcome && words.every((word) => text.includes(word)));
  }
  for (const group of all(".matrix tbody")) {
    group.hidden = all("tr.scenario", group).every((row) => row.hidden);
  }
  shown.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

// A link to a finding opens it, and the fold that it lies in.
function reveal(hash) {
  const finding = document.getElementById(hash.slice(1));
  if (!finding?.matches(".finding")) return;
  finding.open = (finding.closest(".known") ?? finding).open = true;
  finding.scrollIntoView();
}

search.addEventListener("input", filterScenarios);
outcome.addEventListener("input", filterScenarios);
for (const link of all("a.pill")) link.addEventListener("click", () => reveal(link.hash));
for (const choice of all("input[name=metric]")) {
  choice.addEventListener("change", () => {
    for (const pair of all("[data-metric]")) pair.hidden = pair.dataset.metric !== choice.value;
  });
}
filterScenarios();
reveal(location.hash);
