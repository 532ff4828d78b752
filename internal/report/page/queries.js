
// Each query's card.

// A query of more operators than this is drawn as its replicas by site.
const largestGraph = 40;

function queryFacts(query) {
  return [
    query.tenant !== query.name && `tenant ${query.tenant}`,
    query.replicas ? `cost ${number(query.cost)}` : `does not run, which loses ${number(query.cost)}`,
    query.latency !== null && `${number(query.latency)} ms` + (query.maxLatency === null ? "" : ` of ${number(query.maxLatency)}`),
    query.operators.length > largestGraph && count(query.operators.length, "operator"),
  ].filter(Boolean).join(" · ");
}

function siteCounts(query) {
  const counts = tally(query.operators.flatMap(({ places }) => places), ({ node }) => node.site, ({ replicas }) => replicas);
  const path = query.path.map((i) => query.operators[i].name);
  if (path.length > 12) path.splice(6, path.length - 11, `${path.length - 11} more`);
  return [
    table([
      textColumn("Site", ([site]) => site.name, ([site]) => siteLabel(site)),
      numberColumn("Replicas", ([, n]) => n),
      shareColumn("Share", ([, n]) => n, query.replicas),
    ], counts, { size: 4 }).content,
    path.length > 1 && note("Slowest path: " + path.join(" → ")),
  ];
}

function queryCard(query) {
  const printedWidth = 680;
  const room = printing ? printedWidth : Math.min(1440, innerWidth) - (innerWidth > 600 ? 110 : 64);
  const graph = query.operators.length <= largestGraph && queryGraph(query, room);
  return html("div", { class: "card", "--least": graph ? graph.style.getPropertyValue("--least") : "0px" },
    html("h3", {}, selector(query), !query.replicas && tag("rejected", "warn"), " ", html("span", { class: "soft" }, queryFacts(query))),
    graph ? html("div", { class: "scroll" }, graph) : query.replicas > 0 && siteCounts(query));
}

function drawQueries() {
  if (!queries.length) return [];
  // Trouble comes first, but rejected queries must not fill the page: they have a list of their own.
  const byCost = descending(queries, (query) => query.cost);
  const troubled = new Set([...data.violations.map(limited), ...byCost.filter((query) => !query.replicas).slice(0, 2)]);
  const ordered = descending(byCost, (query) => (troubled.has(query) ? 2 : Math.sign(query.replicas)));
  const cards = html("div", { class: "cards" });
  const names = (query) => [query.name, query.tenant];
  const { search, footer } = list(cards, ordered, { size: 6, draw: queryCard, subjects: (query) => [query], names, prompt: "Find a query or tenant" });
  return [heading("Where does each query run?", search), cards, footer, note("Colours are sites, numbers are rates, and the heavy line is the slowest path.")];
}
