
// Solving, and showing the result.

let working = false;
let lastPlan; // the text of the last plan for this problem
let serverStopping = false;

function say(text, tone = "") {
  fill(byID("status"), { class: tone }, []).textContent = text;
}

const warn = (text) => (byID("notice").textContent = text);

function describePlan({ status, cost, bound, headroom, seconds }) {
  if (cost === undefined) return "no plan yet";
  const parts = [`cost ${number(cost)}`, status !== "optimal" && gapText(cost, bound), headroom !== undefined && `headroom ${factor(headroom)}`, `after ${seconds.toFixed(2)} s`];
  return parts.filter(Boolean).join(", ");
}

// listFaults lists messages, each with a button that leads to its line if it has one.
function listFaults(faults) {
  const toLine = (line) => () => {
    selectLine(line);
    editor.scrollIntoView({ block: "nearest" });
  };
  byID("faults").replaceChildren(...faults.map(({ text, line }) => html("li", {}, line && html("button", { onclick: toLine(line) }, "Line " + line), text)));
  markLines(faults.map(({ line }) => line));
}

// run is runJob, with the job's state on the page. describe words a job that is running.
function run(task, request, describe) {
  return runJob(task, request, (job) => {
    serverStopping ||= job?.stopping;
    warn(serverStopping ? "The server is stopping." : job ? "" : "The connection is cut. Trying to rejoin the job…");
    if (job) describe?.(job);
  });
}

// showNoPlan gives the simple causes at once, since a conflict may take long to find.
async function showNoPlan(request, plan) {
  const causes = (plan.causes ?? []).map((cause) => {
    const [, line, text] = cause.match(/^(?:problem:(\d+): )?(.*)$/s);
    return { text, line: line && Number(line) };
  });
  listFaults(causes);
  if (plan.status !== "infeasible") return say("No plan was found, and none was ruled out. More time may help.", "bad");
  say("There is no plan. Looking for the requirements in conflict…", "bad");
  const { conflict } = await run("explain", request).then(JSON.parse, () => ({}));
  if (!conflict) return say("There is no plan.", "bad");
  say("There is no plan: these requirements cannot all be met.", "bad");
  const brief = 10;
  listFaults([...(conflict.requirements.length > brief ? causes : []), ...conflict.requirements.slice(0, 50 * brief)]);
}

// showReport uses a new frame each time: Chromium does not lay out a sandboxed frame's next
// document if the frame was hidden in between.
function showReport(page) {
  byID("frame").classList.remove("stale");
  byID("frame").replaceChildren(...(page ? [html("iframe", { id: "report", title: "Report", sandbox: "allow-scripts", srcdoc: page })] : []));
  offer(byID("save-report"), page);
  offer(byID("open-report"), page, "text/html;charset=utf-8");
}

async function solve() {
  const task = byID("task").value;
  const options = Object.fromEntries([...new FormData(byID("form"))].filter(([, value]) => value));
  const [problem, from] = [editor.value, byID("replan").checked ? lastPlan : undefined];
  const source = current;
  const describe = ({ state, progress }) => say(state === "queued" ? "Waiting for a worker…" : progress ? "Solving: " + describePlan(progress) : "Solving…");
  const text = await run(task, { problem, from, options }, describe);
  const plan = JSON.parse(text);
  const { cells, ...common } = options;
  if (plan.status !== "optimal" && plan.status !== "feasible") return showNoPlan({ problem, options: common }, plan);

  lastPlan = source === current ? text : undefined;
  offer(byID("save-plan"), text).textContent = "Save plan";
  showReport();
  say(`${plan.status === "optimal" ? "Optimal" : "Feasible"}: ${describePlan(plan)}`);
  if (serverStopping) return warn("The server has stopped. This is the best plan so far; save it.");
  try {
    const wanted = task === "place" && byID("frontier").checked;
    const frontier = wanted && plan.headroom !== undefined;
    showReport(await run("report", { problem, plan: text, from, options: { ...common, ...(frontier && { frontier }) } }));
    if (wanted && !frontier) warn("There is no frontier, since nothing that grows with the rates meets a limit.");
  } catch (error) {
    warn(`The plan can be saved, but its report was not drawn: ${error instanceof Fault ? error.message : "the server cannot be reached"}.`);
  }
}

function showFailure(error) {
  warn("");
  if (error.code === "unauthorized") {
    say("The token is wrong.", "bad");
    return byID("token").select();
  }
  if (serverStopping) return say("The server stopped before there was a plan.", "bad");
  if (error.code === "not_found") return say("The server has restarted, and the job is gone. Solve again.", "bad");
  if (!(error instanceof Fault)) return say("The server cannot be reached. It may have stopped.", "bad");
  say("The problem was not solved.", "bad");
  listFaults([{ text: error.message, line: error.line }]);
  if (error.line) selectLine(error.line);
}

function setWorking(now) {
  working = now;
  if (document.activeElement === byID("stop")) byID("solve").focus({ preventScroll: true });
  byID("working").hidden = byID("stop").hidden = !now;
  byID("solve").ariaDisabled = now; // a disabled button would lose the focus
}

// outdate clears the messages, and dims the report: they are about what the editor held before.
function outdate() {
  warn("");
  listFaults([]);
  byID("frame").classList.add("stale");
  byID("save-plan").textContent = "Save last plan";
}

byID("form").onsubmit = async (event) => {
  event.preventDefault();
  if (working) return;
  serverStopping = false;
  setWorking(true);
  outdate();
  say("Solving…");
  byID("result").classList.add("used");
  byID("result").scrollIntoView({ block: "nearest" });
  await solve().catch(showFailure);
  setWorking(false);
};
editor.addEventListener("replaced", () => {
  lastPlan = undefined;
  outdate();
});
byID("task").addEventListener("change", () => (lastPlan = undefined));
byID("stop").onclick = () => cancelJob();
addEventListener("pagehide", () => cancelJob());
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byID("form").requestSubmit();
  }
});

const lastTitle = stored((storage) => storage.getItem(currentKey));
showText([...drafts, ...examples].find(({ title }) => title === lastTitle) ?? examples[0]);
