
// The plan's main figures, what needs attention, and a market's payments.

const termNames = { fixed: "fixed costs", prices: "resources", lost: "value lost", moves: "move costs" };
const termName = (term) => termNames[term] ?? term;

function limitName({ kind, subject }) {
  const item = limited({ kind, subject });
  if (kind === "bandwidth") return `link ${item?.name ?? subject}`;
  if (kind === "capacity") return `${subject.slice(item.name.length + 1)} of ${item.name}`;
  return `${kind} of ${subject}`;
}

// The terms are shades of grey, since colours mean sites.
function costTerms() {
  const terms = descending(Object.entries(plan.breakdown), ([, cost]) => cost);
  const shade = (i) => ({ "--shade": 80 * 0.55 ** i + "%" });
  return [
    html("div", { class: "stack" }, terms.map(([term, cost], i) => cost > 0 && html("span", { class: "term", title: termName(term), ...shade(i), "--share": (1000 * cost) / terms[0][1] }))),
    html("div", { class: "legend" }, terms.map(([term, cost], i) => html("span", { class: "figure" }, cost > 0 && html("i", { class: "dot term", ...shade(i) }), `${termName(term)} ${number(cost)}`)),
      plan.solver && html("span", { class: "soft solver" }, `solved by ${plan.solver} in ${significant(plan.seconds, 2)} s`)),
  ];
}

function drawSummary() {
  const running = queries.filter((query) => query.replicas).length;
  const best = (goal, words, format) => data.goal === goal && plan.goal_bound !== undefined && `; no plan has ${words} than ${format(plan.goal_bound)}`;
  const fullest = descending(nodes, (node) => fullness(node))[0];
  const peak = fullest ? fullness(fullest) : 0; // unlike the plan's, it counts a load on a capacity of 0
  return [
    figures([
      ["Cost", number(plan.cost), plan.status !== "violated" && gapText(plan.cost, plan.bound)],
      plan.headroom !== undefined && ["Headroom", factor(plan.headroom), ["set by ", selector(limited(plan.bottleneck), limitName(plan.bottleneck)), best("throughput", "more", (x) => significant(x, 4) + "×")], plan.headroom < 1 - noise ? "bad" : ""],
      peak > 0 && ["Peak load", percent(peak), ["on ", selector(fullest), best("balance", "less", percent)], peak > 1 + noise ? "bad" : ""],
      ["Queries running", `${number(running)} of ${number(queries.length)}`, count(sum(queries, (query) => query.replicas), "replica")],
      ["Nodes in use", `${number(nodes.filter((node) => node.replicas).length)} of ${number(nodes.length)}`, standby.size > 0 && `and ${number(standby.size)} on standby`],
    ]),
    costTerms(),
    data.notes.map((text) => note(text)),
  ];
}

function drawAttention() {
  const dropped = (query) => query.operators.filter(({ optional, places }) => optional && !places.length);
  const rows = [
    ...data.violations.map((violation) => ({ item: limited(violation), what: "broken limit", tone: "bad", text: violation.text })),
    ...descending(queries.filter((query) => !query.replicas && query.optional), (query) => query.cost)
      .map((query) => ({ item: query, what: "rejected", tone: "warn", text: `it does not run, which loses its value of ${number(query.cost)}` })),
    ...queries.filter((query) => query.replicas && dropped(query).length)
      .map((query) => ({ item: query, what: "dropped", tone: "warn", text: `it runs without ${dropped(query).map(({ name }) => name).join(", ")}` })),
  ];
  if (!rows.length) return [];
  const { search, content } = table([
    textColumn("Where", ({ item }) => item?.name ?? "", ({ item }) => (item ? selector(item) : "the plan")),
    plainColumn("What", ({ what }) => what, ({ what, tone }) => html("span", { class: "figure " + tone }, what)),
    plainColumn("Why", ({ text }) => text),
  ], rows, { size: 5, wide: true, subjects: ({ item }) => [item], names: ({ item, text }) => [item?.name ?? "", text], prompt: "Find a node or query" });
  return [heading("What needs attention?", search), content];
}

function drawPayments() {
  if (data.stalePayments) return [heading("Who pays what?"), html("p", { class: "warn" }, `The payments are stale, and left out: ${data.stalePayments}.`)];
  if (!plan.tenants) return [];
  const owned = Map.groupBy(queries, (query) => query.tenant);
  const accounts = descending(Object.entries(plan.tenants).map(([name, account]) => ({ ...account, name })), ({ payment }) => payment);
  const optional = (title, field) => accounts.some((account) => account[field]) && numberColumn(title, (account) => account[field] ?? 0);
  const { search, content } = table([
    textColumn("Tenant", ({ name }) => name),
    optional("Turn", "cell"),
    numberColumn("Value", ({ value }) => value),
    numberColumn("Payment", ({ payment }) => payment),
    optional("Of which scarcity", "scarcity"),
    optional("Rebate", "rebate"),
    numberColumn("Gain", ({ value, payment, rebate }) => value - payment + rebate),
    optional("Regret", "regret"),
  ], accounts, { subjects: ({ name }) => owned.get(name) ?? [], names: ({ name }) => [name], prompt: "Find a tenant" });
  const { cells } = plan;
  const totals = figures([
    ["Welfare", number(plan.welfare), cells?.share !== undefined && `at least ${percent(cells.share)} of the best, in ${count(cells.count, "cell")}`],
    ["Payments", number(sum(accounts, ({ payment }) => payment)), `hosting costs ${number(plan.hosting)}`],
    plan.surplus < 0 ? ["Deficit", number(-plan.surplus), "", "warn"] : ["Surplus", number(plan.surplus)],
  ]);
  return [heading("Who pays what?", search), totals, content];
}
