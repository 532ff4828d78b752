
// Running a job on the service, through cut connections and a shutdown.

// A cut connection is tried again after each of these seconds: about a minute in all.
const retryDelays = [0.2, 1, 1, 2, 2, 4, 5, 5, 10, 10, 10, 10];

// A Fault is the service's own error, with its code and the line at fault if there is one.
// Any other error means that the service was not reached.
class Fault extends Error {
  constructor({ code, message, file, line }) {
    super(message);
    Object.assign(this, { code, line: file === "problem" ? line : undefined });
  }
}

async function call(path, options = {}) {
  const token = byID("token").value.trim();
  const response = await fetch("v1/" + path, { ...options, headers: token ? { Authorization: "Bearer " + token } : {} });
  if (response.ok) return response;
  const { error } = await response.json(); // throws on a proxy's page
  throw error?.code ? new Fault(error) : new Error(response.statusText);
}

// persist repeats an attempt that does not reach the service, until the delays are used up.
// The attempt may call reached, after which they start again.
async function persist(attempt, signal, onCut = () => {}) {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt(() => (failures = 0));
    } catch (error) {
      if (error instanceof Fault || signal?.aborted || failures >= retryDelays.length) throw error;
      onCut();
      await new Promise((resolve) => setTimeout(resolve, 1000 * retryDelays[failures]));
    }
  }
}

// EventSource could not send the token.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const whole = (pending + value).split("\n\n");
    pending = whole.pop();
    for (const event of whole) yield JSON.parse(event.slice("data: ".length));
  }
}

let jobPath = ""; // of the job under way

const cancelJob = (path = jobPath) => path && persist(() => call(path + "/cancel", { method: "POST", keepalive: true })).catch(() => {});

// runJob returns the text of a task's answer. onChange hears of the job at each change, and of
// undefined when the connection is cut.
async function runJob(task, request, onChange) {
  const started = await call("jobs?task=" + task, { method: "POST", body: JSON.stringify(request) });
  const path = (jobPath = "jobs/" + (await started.json()).id);
  const abandon = new AbortController();
  const { signal } = abandon;
  // The answer is asked for at once: a server that shuts down takes no new request, but
  // answers those that it has with the best plan so far.
  let stopping = false;
  const ask = async () => (await call(path + "/result", { signal })).text();
  let answer = ask();
  answer.catch(() => {});
  const follow = async (reached) => {
    for await (const job of events(await call(path + "/events", { signal }))) {
      reached();
      stopping ||= job.stopping;
      onChange(job);
      if (job.state === "done" || job.state === "failed") return (answer = answer.catch((error) => (error instanceof Fault ? Promise.reject(error) : ask())));
    }
    throw new Error("the stream of events ended early");
  };
  try {
    return await persist(follow, signal, () => (stopping ? abandon.abort() : onChange()));
  } catch (error) {
    if (!(error instanceof Fault) && !stopping) cancelJob(path);
    throw error;
  } finally {
    abandon.abort();
    jobPath = "";
  }
}
