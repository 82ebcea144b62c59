// Asks the coordinator what is going on, and sends the buttons' commands.

import { addressedStudy } from "./address.js";
import { byId, html, notify } from "./elements.js";
import { clearView, showBest, showHeader, showMissing, showStudies, showView, showWorkers } from "./panels.js";
import { NO_ANSWER, abortRequests, request } from "./requests.js";

const PAUSE_MS = 1000;
const LATE_MS = 3000; // the page says that there is no answer
const GIVE_UP_MS = 8000; // and then asks again on a new connection
const VIEW_TIMEOUT_MS = 60_000; // a large study takes a while to analyse
const RECHECK_MS = 3000; // a study can be extended and end again with no change to its summary

let studies = null; // until the first answer
let study = null; // the one that is shown
let view = null; // its analysis, with when and for which summary that was fetched
let busy = false; // a command is under way
const troubles = { lists: "", view: "" };

function show() {
  notify("trouble", troubles.lists || troubles.view);
  const stale = Boolean(troubles.lists);
  if (stale) showWorkers(null);
  if (!studies) return;
  const addressed = addressedStudy(studies);
  if (addressed.study?.id !== study?.id) {
    view = null;
    clearView();
  }
  study = addressed.study;
  showMissing(addressed);
  showStudies(studies, study?.id, stale);
  showHeader(study, busy, stale);
}

function setTrouble(source, message) {
  troubles[source] = message;
  if (troubles.lists) troubles.view = ""; // it has the same cause, and must end with it
  show();
}

async function refreshLists() {
  const timers = [setTimeout(setTrouble, LATE_MS, "lists", NO_ANSWER), setTimeout(abortRequests, GIVE_UP_MS)];
  try {
    const [summaries, workers] = await Promise.all([request("studies"), request("workers")]);
    studies = summaries;
    showWorkers(workers);
  } finally {
    timers.forEach(clearTimeout);
  }
}

async function refreshView() {
  if (!study) return;
  const [id, summary, time] = [study.id, JSON.stringify(study), Date.now()];
  if (study.status !== "running" && view?.summary === summary && time - view.time < RECHECK_MS) return;
  const text = await request(`studies/${id}/view`, { as: "text", timeout: VIEW_TIMEOUT_MS });
  if (id !== study?.id) return;
  if (text !== view?.text) showView(JSON.parse(text));
  view = { text, summary, time };
}

const update = (source, refresh) =>
  refresh().then(
    () => setTrouble(source, ""),
    (error) => setTrouble(source, error.message),
  );

// One request at a time, and none from a tab that nobody sees.
async function keepUp(source, refresh) {
  if (!document.hidden) await update(source, refresh);
  setTimeout(keepUp, PAUSE_MS, source, refresh);
}

async function attempt(action) {
  notify("refusal", "");
  await action().catch((error) => notify("refusal", error.message));
}

for (const command of ["pause", "resume", "cancel"]) {
  byId(command).addEventListener("click", async () => {
    const { id, name } = study;
    const warning = `End the unfinished runs of "${name}"? What they have found is kept.`;
    if (command === "cancel" && !confirm(warning)) return;
    const noAnswer = `The coordinator didn't confirm the ${command}. Check the study's status.`;
    busy = true;
    show();
    await attempt(() => request(`studies/${id}/${command}`, { method: "POST", noAnswer }));
    await update("lists", refreshLists);
    busy = false;
    show();
  });
}

byId("download").addEventListener("click", async ({ target }) => {
  const { id } = study;
  [target.disabled, target.textContent] = [true, "Writing…"];
  await attempt(async () => {
    const noAnswer = "The report didn't arrive. Try again.";
    const href = URL.createObjectURL(await request(`studies/${id}/report.zip`, { as: "blob", noAnswer }));
    html("a", { href, download: `report-${id}.zip` }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
  });
  [target.disabled, target.textContent] = [false, "Download"];
});

byId("shown").addEventListener("change", () => showBest(JSON.parse(view.text)));
addEventListener("hashchange", show);
keepUp("lists", refreshLists).then(() => keepUp("view", refreshView));
