
// The page's data, with its indices turned into references. view.go describes it.

const data = JSON.parse(byID("data").textContent);
const { plan, before } = data;

const sites = data.sites.map((name, index) => ({ name, index, nodes: [] }));
const siteNamed = new Map(sites.map((site) => [site.name, site]));
const siteName = (name) => (siteNamed.has(name) ? name : "one-node sites"); // which a wide stream pools
const standby = new Set(plan.standby);

// Nodes, links and queries can be selected. Each has a kind and a name.
const nodes = data.nodes.map((node) => ({ ...node, kind: "node", site: sites[node.site], standby: standby.has(node.name), replicas: 0, hosted: [] }));
const links = data.links.map((link) => ({ ...link, kind: "link", name: linkName(link), users: [] }));
const queries = data.queries.map((query) => ({ ...query, kind: "query", replicas: 0, nodes: new Set(), links: new Set() }));

function linkName({ from, to }) {
  if (from !== to) return `${siteName(from)} → ${siteName(to)}`;
  return `${siteNamed.has(from) ? "within" : "among"} ${siteName(from)}`;
}

for (const node of nodes) node.site.nodes.push(node);
for (const query of queries) {
  for (const operator of query.operators) {
    operator.places = operator.places.map(([index, replicas]) => ({ query, operator, node: nodes[index], replicas }));
    for (const place of operator.places) {
      place.node.hosted.push(place);
      place.node.replicas += place.replicas;
      query.replicas += place.replicas;
      query.nodes.add(place.node);
    }
  }
  query.traffic = query.traffic.map(({ link, rate, cost }) => ({ query, link: links[link], rate, cost }));
  for (const use of query.traffic) {
    use.link.users.push(use);
    query.links.add(use.link);
  }
}

const nodeNamed = new Map(nodes.map((node) => [node.name, node]));
const queryNamed = new Map(queries.map((query) => [query.name, query]));
const linkNamed = new Map(links.map((link) => [`${link.from}->${link.to}`, link]));

// ownerOf finds the node or query whose name starts a subject, such as "node/resource".
function ownerOf(subject, named) {
  for (const { index } of subject.matchAll(/\/|: |$/g)) {
    if (named.has(subject.slice(0, index))) return named.get(subject.slice(0, index));
  }
}

// limited returns the node, link or query that has a limit, given as in a violation.
function limited({ kind, subject }) {
  if (kind === "capacity") return ownerOf(subject, nodeNamed);
  if (kind === "bandwidth") return linkNamed.get(subject);
  // A rule across queries has no owner, so it stands for the query of its first operator.
  return ownerOf(subject, queryNamed) ?? ownerOf(subject.slice(subject.indexOf("[") + 1), queryNamed);
}

const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);
const greatest = (items, figure) => items.reduce((most, item) => Math.max(most, figure(item)), 0);
const descending = (items, figure) => [...items].sort((a, b) => figure(b) - figure(a));

// tally adds up a figure by key, and returns [key, total] pairs, largest first.
function tally(items, key, figure) {
  const totals = new Map();
  for (const item of items) totals.set(key(item), (totals.get(key(item)) ?? 0) + figure(item));
  return descending(totals, ([, total]) => total);
}
