"use strict";

const byId = (id) => document.getElementById(id);
const examples = JSON.parse(byId("examples").textContent);
const figure = (x) => x.toLocaleString("en", { maximumSignificantDigits: 6 });

let solving = false;
let jobPath = ""; // of the job under way

// An error from the service has the line at fault, if there is one.
const faultOf = ({ message, line }) => Object.assign(new Error(message), { line });

async function call(path, options = {}) {
  const token = byId("token").value.trim();
  const response = await fetch("v1/" + path, { ...options, headers: token ? { Authorization: "Bearer " + token } : {} });
  if (!response.ok) throw faultOf((await response.json()).error);
  return response;
}

// EventSource could not send the token.
async function* events(path) {
  const reader = (await call(path)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const whole = (pending + value).split("\n\n");
    pending = whole.pop();
    for (const event of whole) yield JSON.parse(event.slice("data: ".length));
  }
}

// runJob returns the response that holds a task's answer.
async function runJob(task, request, onChange = () => {}) {
  const started = await call("jobs?task=" + task, { method: "POST", body: JSON.stringify(request) });
  jobPath = "jobs/" + (await started.json()).id;
  byId("stop").disabled = false;
  try {
    for await (const job of events(jobPath + "/events")) {
      if (job.error) throw faultOf(job.error);
      onChange(job);
    }
    return await call(jobPath + "/result");
  } finally {
    jobPath = "";
    if (document.activeElement === byId("stop")) byId("solve").focus();
    byId("stop").disabled = true;
  }
}

function stop() {
  if (jobPath) call(jobPath + "/cancel", { method: "POST", keepalive: true }).catch((error) => say(error.message, true));
}

function say(text, failed = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("failed", failed);
}

function standing({ cost, gap, seconds }) {
  if (cost === undefined) return "no plan yet";
  const proof = gap > 0 ? `, within ${(100 * gap).toFixed(1)}% of the best possible` : "";
  return `cost ${figure(cost)}${proof}, after ${seconds.toFixed(2)} s`;
}

function selectLine(line) {
  const editor = byId("problem");
  const lines = editor.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  editor.focus();
  editor.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
  editor.scrollTo(0, (line - 1) * parseFloat(getComputedStyle(editor).lineHeight) - editor.clientHeight / 2);
}

function listFault(text, line) {
  const item = byId("faults").appendChild(document.createElement("li"));
  if (line) item.append(Object.assign(document.createElement("button"), { textContent: "Line " + line, onclick: () => selectLine(line) }));
  item.append(text);
}

// offer makes a link save some text, or hides it if there is none.
function offer(id, text) {
  const link = byId(id);
  if (link.href) URL.revokeObjectURL(link.href);
  link.hidden = !text;
  if (text) link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
}

async function showConflict(problem, options, plan) {
  say("There is no plan. Looking for the reason…");
  const { conflict } = plan.status === "infeasible" ? await (await runJob("explain", { problem, options })).json() : {};
  say(conflict ? "There is no plan: these requirements cannot all be met." : "No plan was found.", true);
  for (const { text, line } of conflict?.requirements ?? (plan.causes ?? []).map((text) => ({ text }))) listFault(text, line);
}

async function solve() {
  const problem = byId("problem").value;
  const options = byId("time").value ? { time: byId("time").value } : {};
  const answer = await runJob(byId("task").value, { problem, options }, ({ state, progress }) =>
    say(state === "queued" ? "Waiting for a worker…" : progress ? "Solving: " + standing(progress) : "Solving…"),
  );
  const text = await answer.text();
  const plan = JSON.parse(text);
  if (plan.status !== "optimal" && plan.status !== "feasible") return showConflict(problem, options, plan);
  const page = await (await runJob("report", { problem, plan })).text();
  Object.assign(byId("report"), { srcdoc: page, hidden: false });
  offer("save-plan", text);
  offer("save-report", page);
  say(`${plan.status === "optimal" ? "Optimal" : "Feasible"}: ${standing(plan)}`);
}

function setSolving(now) {
  solving = now;
  byId("working").hidden = !now;
  byId("solve").ariaDisabled = now; // a disabled button would lose the focus
}

function showExample() {
  const { text, task } = examples[byId("example").selectedIndex];
  byId("problem").value = text;
  byId("problem").setSelectionRange(0, 0);
  byId("problem").scrollTo(0, 0);
  byId("task").value = task;
}

byId("form").onsubmit = async (event) => {
  event.preventDefault();
  if (solving) return;
  setSolving(true);
  say("Solving…");
  byId("faults").replaceChildren();
  byId("report").hidden = true;
  offer("save-plan");
  offer("save-report");
  try {
    await solve();
  } catch (error) {
    say("The problem was not solved.", true);
    listFault(error.message, error.line);
    if (error.line) selectLine(error.line);
  }
  setSolving(false);
};
byId("stop").onclick = stop;
byId("example").onchange = showExample;
addEventListener("pagehide", stop);
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byId("form").requestSubmit();
  }
});
showExample();
