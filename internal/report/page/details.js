
// The panel that describes the selected node, link or query.

const operatorName = ({ query, operator }) => `${query.name}/${operator.name}`;
const replicasColumn = { ...numberColumn("Replicas", ({ replicas }) => replicas), cell: ({ replicas, operator }) => number(replicas) + (replicas < operator.replicas ? ` of ${number(operator.replicas)}` : "") };

function nodeDetails(node) {
  const used = resources.filter(({ index }) => node.load[index] > 0 || node.capacity[index] > 0);
  const use = ({ index, bytes }) => ({ load: node.load[index], was: node.was?.[index], limit: node.capacity[index], bytes });
  const operatorColumn = textColumn("Operator", operatorName, (place) => selector(place.query, operatorName(place)));
  return {
    facts: [severalSites && `in ${node.site.name}`, node.standby ? "on standby" : count(node.replicas, "replica"), node.fixedCost > 0 && `fixed cost ${number(node.fixedCost)}`].filter(Boolean).join(" · "),
    parts: [
      used.length > 0 && table([textColumn("Resource", ({ name }) => name), gaugeColumn("Load", used, use)], used).content,
      node.replicas > 0 && table([operatorColumn, replicasColumn], descending(node.hosted, ({ replicas }) => replicas)).content,
    ],
  };
}

function linkDetails(link) {
  const columns = [
    itemColumn("Query", ({ query }) => query),
    numberColumn("Rate", ({ rate }) => rate),
    numberColumn("Cost", ({ cost }) => cost),
    shareColumn("Share", ({ rate }) => rate, link.rate),
  ];
  return { facts: `rate ${usage(link.rate, link.bandwidth)} · cost ${number(link.cost)}`, parts: [table(columns, descending(link.users, ({ rate }) => rate)).content] };
}

function queryDetails(query) {
  const places = query.operators.flatMap((operator) => operator.places);
  const traffic = [itemColumn("Link", ({ link }) => link), numberColumn("Rate", ({ rate }) => rate), numberColumn("Cost", ({ cost }) => cost)];
  const columns = [textColumn("Operator", ({ operator }) => operator.name), itemColumn("Node", ({ node }) => node), replicasColumn];
  const { search, content } = table(columns, places, { names: ({ operator, node }) => [operator.name, node.name], prompt: "Find an operator or node" });
  return {
    facts: queryFacts(query),
    parts: [
      places.length ? html("div", {}, search, content) : note("berth explain says what running it would take."),
      query.traffic.length > 0 && table(traffic, query.traffic).content,
    ],
  };
}

function drawDetails(item) {
  const [noun, describe] = { node: ["Node", nodeDetails], link: ["Link", linkDetails], query: ["Query", queryDetails] }[item.kind];
  const { facts, parts } = describe(item);
  const close = html("button", { id: "clear", title: "Esc", onclick: () => select() }, "Close");
  return [html("div", { class: "heading" }, html("h2", { id: "selection" }, `${noun} ${item.name}`), close), html("p", { class: "soft" }, facts), beside(parts)];
}
