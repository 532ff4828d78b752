
// The summary, the tables, and the start.

function drawSummary() {
  const running = queries.filter((query) => query.nodes.size).length;
  const figures = [
    ["Cost", number(plan.cost)],
    ["Proved bound", plan.bound === undefined ? "none" : number(plan.bound)],
    plan.gap !== undefined && ["Gap", percent(plan.gap)],
    plan.tenants && ["Welfare", number(plan.welfare)],
    ["Queries running", `${number(running)} of ${number(queries.length)}`],
    ["Replicas", number(sum(nodes, (node) => node.replicas))],
    ["Nodes in use", `${number(nodes.filter((node) => node.replicas).length)} of ${number(nodes.length)}`],
    plan.solver && ["Solver", `${plan.solver}, ${plan.seconds.toFixed(2)} s`],
  ];
  // The terms are shades of grey, since colours mean sites.
  const terms = descending(Object.entries(plan.breakdown), ([, cost]) => cost);
  const shaded = (element, i) => {
    element.style.opacity = 0.75 * 0.62 ** i;
    return element;
  };
  const stack = terms.filter(([, cost]) => cost > 0).map(([name, cost], i) => {
    const part = shaded(html("span", { title: name }), i);
    part.style.flexGrow = (1000 * cost) / terms[0][1];
    return part;
  });
  byID("summary").append(
    html("dl", { class: "figures" }, figures.filter(Boolean).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)))),
    html("div", { class: "stack" }, stack),
    html("div", { class: "legend" }, terms.map(([name, cost], i) => html("span", {}, cost > 0 && shaded(html("i"), i), `${name} ${number(cost)}`))));
  fill(byID("status"), { class: plan.status === "violated" ? "bad" : "" }, [plan.status]);
}

function reveal(id, ...content) {
  fill(byID(id), {}, content).hidden = false;
}

function drawMoves() {
  const queryNamed = new Map(queries.map((query) => [query.name, query]));
  const moves = [...(plan.forced_moves ?? []).map((move) => ({ ...move, forced: true })), ...(plan.moves ?? [])];
  if (!moves.length) return;
  const owner = (move) => queryNamed.get(move.operator.split("/")[0]);
  reveal("moves", table(["Replica", "From", "To", "Why"], moves,
    (move) => [queryButton(owner(move), move.operator), move.from, move.to, move.forced ? "forced" : "chosen"],
    (move, { query, node }) => (query ? owner(move) === query : [move.from, move.to].includes(node.name))));
}

function drawPayments() {
  if (data.stalePayments) reveal("payments", note(`The payments are stale, and left out: ${data.stalePayments}.`));
  if (!plan.tenants) return;
  const accounts = descending(Object.entries(plan.tenants), ([, account]) => account.payment);
  const rows = table(["Tenant", "Value", "Payment", "Rebate", "Gain"], accounts,
    ([name, { value, payment, rebate }]) => [name, ...[value, payment, rebate, value - payment + rebate].map(number)],
    ([name], { query, node }) => [...(query ? [query] : node.queries)].some(({ tenant }) => tenant === name),
    { class: "amounts" });
  reveal("payments", rows, note(`Hosting costs ${number(plan.hosting)}, and the surplus is ${number(plan.surplus)}.`));
}

drawSummary();
if (data.violations.length) reveal("violations", table(["Limit"], data.violations, (text) => [text], () => undefined, { class: "bad" }));
drawTraffic();
drawSites();
drawQueries();
drawMoves();
drawPayments();
select({});

byID("clear").addEventListener("click", () => select({}));
document.addEventListener("keydown", (event) => event.key === "Escape" && select({}));
byID("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = dark ? "light" : "dark";
});
