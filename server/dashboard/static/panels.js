// Each function fills one part of the page.

import { curveChart, frontChart, key, networkChart, sparkline } from "./charts.js";
import { byId, html, notify, number, phase, put } from "./elements.js";
import { api } from "./session.js";

const RATES_KEPT = 120;
const rates = [];

const quiet = (text) => html("p", { class: "quiet" }, text);
const total = (counts) => Object.values(counts).reduce((a, b) => a + b);

export function showStudies(studies, chosen) {
  const links = studies.toReversed().map((study) =>
    html(
      "a",
      { href: `#${study.id}`, "aria-current": study.id === chosen },
      html("b", {}, study.name),
      phase(study.status),
      html("small", {}, ` ${study.counts.finished ?? 0}/${total(study.counts)} runs`),
    ),
  );
  put("studies", links);
  byId("welcome").hidden = studies.length > 0;
}

export function showWorkers(workers) {
  rates.push(workers.reduce((sum, worker) => sum + worker.rate, 0));
  rates.splice(0, rates.length - RATES_KEPT);
  put("rate", number(Math.round(rates.at(-1) * 10) / 10));
  put("throughput", sparkline(rates, RATES_KEPT));
  if (!workers.length) {
    put("workers", quiet("None is connected. Add one: cladon worker --connect STATE/worker.json"));
    return;
  }
  const row = (tag, words, figures) =>
    html(
      "tr",
      {},
      words.map((text) => html(tag, { class: "words" }, text)),
      figures.map((text) => html(tag, {}, text)),
    );
  const rows = workers.map((worker) => {
    const aside = Object.entries(worker.set_aside).map(
      ([run, why]) => `\nset aside by ${run}: ${why.split("\n").at(-1)}`,
    );
    return row(
      "td",
      [worker.name, worker.device, worker.tasks.join(", ") + aside.join("")],
      [`${worker.busy}/${worker.processes}`, `${Math.round(100 * worker.load)}%`, number(worker.rate)],
    );
  });
  const head = row("th", ["Host", "Device", "Tasks"], ["Busy", "Load", "Evaluations/s"]);
  put("workers", html("table", {}, html("thead", {}, head), html("tbody", {}, rows)));
}

export function showHeader(study, busy) {
  byId("study").hidden = !study;
  document.title = study ? `${study.name}: Cladon` : "Cladon";
  if (!study) return;
  const { running, queued, paused, failed } = study.counts;
  const counts = Object.entries(study.counts).map(([name, count]) => `${count} ${name}`);
  put("name", study.name);
  put("phase", phase(study.status));
  put("about", `${study.id} · ${counts.join(", ")} · submitted ${new Date(study.created).toLocaleString()}`);
  byId("pause").disabled = busy || !(running || queued);
  byId("resume").disabled = busy || !(paused || failed);
  byId("cancel").disabled = busy || !(running || queued || paused);
  byId("report").href = api(`studies/${study.id}/report.html`);
}

export function clearView() {
  for (const id of ["treatments", "errors", "legend", "charts", "shown"]) put(id);
  put("caveats", quiet("Reading the study…"));
  notify("refusal", "");
  byId("progress").value = 0;
  byId("best").hidden = true;
}

export function showView(view) {
  byId("progress").value = view.progress;
  put("errors", view.errors.map((error) => html("pre", { class: "notice" }, error)));
  put("caveats", view.caveats.map((caveat) => html("p", {}, caveat)));
  const head = ["Treatment", "Progress", "Runs finished", ...view.measures];
  const rows = view.treatments.map((treatment, index) =>
    html(
      "tr",
      {},
      html("th", { title: treatment.name }, key(treatment, index), html("bdi", {}, treatment.name)),
      html("td", {}, html("progress", { value: treatment.progress })),
      html("td", {}, treatment.finished),
      treatment.figures.map(([text, interval]) => html("td", {}, text, html("small", {}, interval))),
    ),
  );
  const headers = html("tr", {}, head.map((text) => html("th", {}, text)));
  put("treatments", html("thead", {}, headers), html("tbody", {}, rows));
  const keys = view.treatments.map((t, index) => t.best && html("span", {}, key(t, index), t.name));
  put("legend", keys);
  byId("legend").hidden = view.treatments.length < 2;
  const card = (chart) =>
    html("section", { class: "card" }, html("h2", {}, chart.label), curveChart(chart, view));
  put("charts", view.charts.map(card));

  const [select, named] = [byId("shown"), view.treatments.filter((treatment) => treatment.best)];
  const chosen = select.selectedIndex > 0 ? select.value : "";
  const options = named.map(({ name }) => html("option", { value: name }, name));
  put("shown", html("option", { value: "" }, "of all treatments"), options);
  select.value = chosen;
  select.hidden = view.treatments.length < 2;
  showBest(view);
}

export function showBest(view) {
  const chosen = byId("shown").value;
  const candidates = view.treatments.filter(({ name, best }) => best && (!chosen || name === chosen));
  byId("best").hidden = !candidates.length;
  if (!candidates.length) return;
  const { name, color, best } = candidates.reduce((a, b) => (isBetter(b.best, a.best) ? b : a));
  const about = html("small", {}, view.treatments.length > 1 ? `${name}. ${best.about}` : best.about);
  put("champion", about, best.network ? networkChart(best.network) : quiet("It is too large to draw."));
  const chart = (objective, k) => frontChart(best.front, k + 1, objective, color);
  put("front", best.front ? best.objectives.map(chart) : quiet("Fitness is its only objective."));
}

const isBetter = (a, b) => a.fitness > b.fitness || (a.fitness === b.fitness && a.since < b.since);
