// Each function fills one part of the page.

import { curveChart, frontChart, key, networkChart, sparkline } from "./charts.js";
import { byId, html, notify, phase, put } from "./elements.js";
import { number } from "./numbers.js";
import { api } from "./session.js";

const RATES_KEPT = 120;
const rates = [];

const quiet = (text) => html("p", { class: "quiet" }, text);
const total = (counts) => Object.values(counts).reduce((a, b) => a + b);
const rate = (value) => number(Number(value.toFixed(value < 1 ? 3 : value < 1000 ? 1 : 0)));

// While the page is stale, nobody knows whether a study still runs or waits.
const status = (study, stale) =>
  phase(stale && ["running", "queued"].includes(study.status) ? "unknown" : study.status);
const waiting = (study, stale) => (stale ? [] : (study.waiting ?? []));

export function showStudies(studies, chosen, stale) {
  const links = studies.toReversed().map((study) =>
    html(
      "a",
      { href: `#${study.id}`, "aria-current": study.id === chosen },
      html("b", {}, study.name),
      status(study, stale),
      waiting(study, stale).length > 0 && [" ", phase("waiting")],
      html("small", {}, ` ${study.counts.finished ?? 0}/${total(study.counts)} runs`),
    ),
  );
  put("studies", links);
  byId("welcome").hidden = studies.length > 0;
}

export function showMissing({ title = "", reason = "" }) {
  put("missing", title ? [html("h1", {}, title), quiet(reason)] : []);
  byId("missing").hidden = !title;
}

// `workers` is null while the coordinator doesn't answer.
export function showWorkers(workers) {
  if (!workers) {
    rates.length = 0;
    put("rate", "-");
    put("throughput");
    put("workers", quiet("Unknown until the coordinator answers."));
    return;
  }
  rates.push(workers.reduce((sum, worker) => sum + worker.rate, 0));
  rates.splice(0, rates.length - RATES_KEPT);
  put("rate", rate(rates.at(-1)));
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
      [`${worker.busy}/${worker.processes}`, `${Math.round(100 * worker.load)}%`, rate(worker.rate)],
    );
  });
  const head = row("th", ["Host", "Device", "Tasks"], ["Busy", "Load", "Evaluations/s"]);
  put("workers", html("table", {}, html("thead", {}, head), html("tbody", {}, rows)));
}

export function showHeader(study, busy, stale) {
  byId("study").hidden = !study;
  document.title = study ? `${study.name}: Cladon` : "Cladon";
  const { running, queued, paused, failed } = study && !busy && !stale ? study.counts : {};
  byId("pause").disabled = !(running || queued);
  byId("resume").disabled = !(paused || failed);
  byId("cancel").disabled = !(running || queued || paused);
  if (!study) return;
  const counts = Object.entries(study.counts).map(([name, count]) => `${count} ${name}`);
  put("name", study.name);
  put("phase", status(study, stale));
  put("about", `${study.id} · ${counts.join(", ")} · submitted ${new Date(study.created).toLocaleString()}`);
  const sentences = waiting(study, stale);
  put("waiting", sentences.map((sentence) => html("p", {}, sentence)));
  byId("waiting").hidden = !sentences.length;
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
  const keys = view.treatments.map((t, index) => t.drawn && html("span", {}, key(t, index), t.name));
  put("legend", keys);
  byId("legend").hidden = view.treatments.length < 2;
  const card = (chart) =>
    html("section", { class: "card" }, html("h2", {}, chart.label), curveChart(chart, view));
  put("charts", view.charts.map(card));

  const [select, named] = [byId("shown"), view.treatments.filter((treatment) => treatment.best)];
  const chosen = select.selectedIndex > 0 ? select.value : "";
  const options = named.map(({ name }) => html("option", { value: name }, name));
  put("shown", html("option", { value: "" }, "of all treatments"), options);
  select.value = named.some(({ name }) => name === chosen) ? chosen : "";
  select.hidden = view.treatments.length < 2;
  showBest(view);
}

export function showBest(view) {
  const chosen = byId("shown").value;
  const candidates = view.treatments.filter(({ name, best }) => best && (!chosen || name === chosen));
  byId("best").hidden = !candidates.length;
  if (!candidates.length) return;
  const { name, color, best } = candidates.reduce((a, b) => (b.best.rank < a.best.rank ? b : a));
  const caption = best.size ? `${best.about}, ${best.size}` : best.about;
  const about = html("small", {}, view.treatments.length > 1 ? `${name}. ${caption}` : caption);
  put("champion", about, best.network ? networkChart(best.network) : quiet("It is too large to draw."));
  const chart = (objective, k) => frontChart(best.front, k + 1, objective, color);
  put("front", best.front ? best.objectives.map(chart) : quiet("Fitness is its only objective."));
}
