// Asks the coordinator what is going on, and sends the buttons' commands.

import { byId, html, notify } from "./elements.js";
import { clearView, showBest, showHeader, showStudies, showView, showWorkers } from "./panels.js";
import { api } from "./session.js";

const PAUSE_MS = 1000;
let [studies, workers, chosen, view, viewed, busy] = [[], [], null, null, null, false];

const current = () => studies.find((study) => study.id === chosen);

async function request(path, method = "GET") {
  const response = await fetch(api(path), { method }).catch(() => {
    throw new Error("The coordinator doesn't answer. This page carries on when it is back.");
  });
  if (response.status === 401) {
    throw new Error("This browser is signed out. For a new link, run: cladon dashboard");
  }
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

const get = async (path) => (await request(path)).json();

function choose() {
  const wanted = [location.hash.slice(1), chosen].find((id) => studies.some((s) => s.id === id));
  const id = wanted ?? (studies.findLast((s) => s.status === "running") ?? studies.at(-1))?.id;
  if (id !== chosen) {
    [chosen, view, viewed] = [id, null, null];
    clearView();
  }
  const study = current();
  const idle = !workers.length && ["running", "queued"].includes(study?.status);
  notify("waiting", idle ? "Waiting for a worker." : "");
  showStudies(studies, chosen);
  showHeader(study, busy);
}

async function refreshLists() {
  [studies, workers] = await Promise.all([get("studies"), get("workers")]);
  showWorkers(workers);
  choose();
}

async function refreshView() {
  const study = current();
  const state = JSON.stringify(study);
  if (!study || (state === viewed && study.status !== "running")) return;
  const answer = await get(`studies/${study.id}/view`);
  if (study.id !== chosen) return;
  [view, viewed] = [answer, state];
  showView(view);
}

// One request at a time, and none from a tab that nobody sees.
const troubles = new Map();
async function keepUp(refresh) {
  if (!document.hidden) {
    await refresh().then(
      () => troubles.delete(refresh),
      (error) => troubles.set(refresh, error.message),
    );
    notify("trouble", [...troubles.values()][0] ?? "");
  }
  setTimeout(keepUp, PAUSE_MS, refresh);
}

async function attempt(action) {
  notify("refusal", "");
  await action().catch((error) => notify("refusal", error.message));
}

for (const command of ["pause", "resume", "cancel"]) {
  byId(command).addEventListener("click", async () => {
    const study = current();
    const warning = `End the unfinished runs of "${study.name}"? What they have found is kept.`;
    if (command === "cancel" && !confirm(warning)) return;
    showHeader(study, (busy = true));
    await attempt(() => request(`studies/${study.id}/${command}`, "POST").then(refreshLists));
    showHeader(current(), (busy = false));
  });
}

byId("download").addEventListener("click", async ({ target }) => {
  const id = chosen;
  [target.disabled, target.textContent] = [true, "Writing…"];
  await attempt(async () => {
    const href = URL.createObjectURL(await (await request(`studies/${id}/report.zip`)).blob());
    html("a", { href, download: `report-${id}.zip` }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
  });
  [target.disabled, target.textContent] = [false, "Download"];
});

byId("shown").addEventListener("change", () => showBest(view));
addEventListener("hashchange", choose);
keepUp(refreshLists).then(() => keepUp(refreshView));
