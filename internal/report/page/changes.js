
// What the plan changes in the placement before it.

const signed = (x) => (Math.abs(x) < noise ? "0" : (x > 0 ? "+" : "−") + toCents(Math.abs(x), 4));

// changeTable lists replicas that move, stop or start, counted by operator and nodes.
function changeTable(changes) {
  const nodeColumn = (title, end) => textColumn(title, (change) => change[end], (change) => selector(nodeNamed.get(change[end]), change[end]));
  const owner = ({ name }) => ownerOf(name, queryNamed);
  return table([
    textColumn("Operator", ({ name }) => name, (change) => [selector(owner(change), change.name), change.replicas > 1 && html("span", { class: "figure" }, ` ×${number(change.replicas)}`)]),
    plainColumn("Change", ({ kind }) => kind, ({ kind }) => html("span", { class: "figure " + ({ stops: "bad", starts: "good" }[kind] ?? "") }, kind)),
    nodeColumn("From", "from"),
    nodeColumn("To", "to"),
  ], changes, {
    class: "major",
    subjects: (change) => [owner(change), nodeNamed.get(change.from), nodeNamed.get(change.to)],
    names: ({ name, from, to }) => [name, from, to],
    prompt: "Find an operator or node",
  });
}

function termChanges(old) {
  const terms = [...new Set([...Object.keys(old), ...Object.keys(plan.breakdown)])].map((term) => ({ term, was: old[term] ?? 0, is: plan.breakdown[term] ?? 0 }));
  return terms.length > 0 && table([
    textColumn("Cost of", ({ term }) => termName(term)),
    numberColumn("Before", ({ was }) => was),
    numberColumn("After", ({ is }) => is),
    numberColumn("Change", ({ was, is }) => is - was, signed),
  ], descending(terms, ({ was, is }) => Math.abs(is - was)), { wide: false }).content;
}

function costChange(was) {
  const change = plan.cost - was;
  const share = was > 0 ? ` (${percent(Math.abs(change) / was)})` : "";
  const same = Math.abs(change) <= noise * Math.abs(was);
  const remark = same ? "no change" : html("span", { class: change < 0 ? "good" : "warn" }, `${toCents(Math.abs(change), 4)} ${change < 0 ? "less" : "more"}${share}`);
  return ["Cost", fromTo(number(was), number(plan.cost)), remark];
}

const fromTo = (was, is) => [html("span", { class: "soft figure" }, was + " →"), " ", html("span", { class: "figure" }, is)];

function drawChanges() {
  if (!before) return [];
  const old = before.plan;
  const replicas = (...kinds) => sum(before.changes, (change) => (kinds.includes(change.kind) ? change.replicas : 0));
  const both = (title, field, format) => old?.[field] !== undefined && plan[field] !== undefined && format(old[field]) !== format(plan[field]) && [title, fromTo(format(old[field]), format(plan[field]))];
  const { search, content } = changeTable(before.changes);
  return [
    heading("What changed?", search),
    figures([
      old && costChange(old.cost),
      both("Headroom", "headroom", factor),
      both("Peak load", "peak", percent),
      ["Moves", number(replicas("moves", "must move")), replicas("must move") > 0 && `${number(replicas("must move"))} forced`],
      !before.movesOnly && ["Stops", number(replicas("stops"))],
      !before.movesOnly && ["Starts", number(replicas("starts"))],
    ]),
    before.changes.length ? beside(content, old && termChanges(old.breakdown)) : html("p", {}, "Every replica stays where it is."),
    before.notes.map((text) => note(text)),
  ];
}
