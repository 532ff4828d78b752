
// How full the nodes are: now, and after a loss.

// fullness is the share in use of a node's fullest resource, under some loads.
const fullness = (node, load = node.load) => greatest(resources, ({ index }) => shareOf(load[index], node.capacity[index]));
const severalSites = sites.some((site) => site.nodes.length && site.name !== site.nodes[0].name);

// resourceColumns has a gauge for each resource. loads gives a node's [load, load before].
const resourceColumns = (rows, loads) =>
  resources
    .filter(({ index }) => rows.some((node) => node.capacity[index] > 0 || loads(node)[0][index] > 0))
    .map(({ name, index, bytes }) => gaugeColumn(name, rows, (node) => ({ load: loads(node)[0][index], was: loads(node)[1]?.[index], limit: node.capacity[index], bytes })));

const nodeColumn = textColumn("Node", (node) => node.name, (node) => [selector(node), node.standby && tag("standby")]);
const siteColumn = severalSites && plainColumn("Site", (node) => node.site.name, (node) => siteLabel(node.site));

// nodeMap draws each node as a column, as high as it is full, by site. After a loss it hatches
// the lost nodes, and tops the others with what they take over. The tables say the same in words.
function nodeMap(loss) {
  const [mostSites, mostCells] = [12, 1200];
  const hosts = sites.filter((site) => site.nodes.length);
  const groups = severalSites && hosts.length <= mostSites ? hosts : [{ nodes }];
  const [width, height] = nodes.length <= 40 ? [18, 44] : nodes.length <= 300 ? [9, 30] : [6, 16];
  const cell = (node) => {
    const [kept, share] = [fullness(node), fullness(node, loss?.loads.get(node))];
    const style = `cell ${loss ? "" : level(share)} ${loss?.lost.has(node) ? "lost" : node.standby ? "standby" : ""}`;
    const title = `${node.name}: ${loss?.lost.has(node) ? "lost" : percent(share)}`;
    return about(html("span", { class: style, title, "--fill": length(share), "--kept": length(kept), onclick: () => select(node) }), [node]);
  };
  const affected = (node) => (loss?.lost.has(node) ? 2 : Number(loss?.loads.has(node) ?? 0));
  return html("div", { class: "map", "aria-hidden": "true", "--width": width + "px", "--height": height + "px" }, groups.map((group) => {
    const shown = descending(descending(group.nodes, fullness), affected).slice(0, Math.floor(mostCells / groups.length));
    const remark = shown.length < group.nodes.length ? `${number(shown.length)} of ${count(group.nodes.length, "node")}` : count(group.nodes.length, "node");
    return html("div", {}, group.name !== undefined && [siteLabel(group), " "], html("span", { class: "soft figure" }, remark), html("div", { class: "cells" }, shown.map(cell)));
  }));
}

function drawNodes() {
  const rows = descending(descending(nodes, (node) => node.replicas + node.standby / 2), fullness);
  const limitedNodes = nodes.some((node) => node.capacity.some((capacity) => capacity !== null));
  const { search, content } = table([
    nodeColumn,
    siteColumn,
    numberColumn("Replicas", (node) => node.replicas),
    limitedNodes && { ...numberColumn("Fullest", (node) => fullness(node), percent), class: "number minor" },
    ...resourceColumns(rows, (node) => [node.load, node.was]),
  ], rows, { wide: true, subjects: (node) => [node], names: (node) => [node.name, node.site.name], prompt: "Find a node or site" });
  return [heading("What is full?", search), limitedNodes && nodes.length > 10 && nodeMap(), content, limitedNodes && nodes.some((node) => node.was) && note("A tick marks the load before.")];
}

function drawFailover(loss) {
  const takers = descending(loss.loads.keys(), (node) => fullness(node, loss.loads.get(node)));
  const loads = table([nodeColumn, ...resourceColumns(takers, (node) => [loss.loads.get(node), node.load])], takers, { size: 6, wide: true });
  return [
    html("h3", {}, `Without ${loss.name}`),
    nodeMap(loss),
    takers.length > 0 && [loads.content, note("Hatched nodes are lost. Green, or beyond the tick, is the load that a node takes over.")],
    loss.changes.length ? changeTable(loss.changes).content : note("Nothing runs there, so nothing moves."),
  ];
}

function drawLosses() {
  if (!data.losses.length) return [];
  const losses = descending(data.losses.map((loss) => {
    const lost = new Set(loss.nodes.map((i) => nodes[i]));
    const loads = new Map(loss.loads.map(({ node, load }) => [nodes[node], load]));
    return { ...loss, lost, loads, peak: greatest(nodes, (node) => (lost.has(node) ? 0 : fullness(node, loads.get(node)))) };
  }), ({ peak }) => peak);
  const failover = html("div", { class: "major", id: "failover" });
  const show = (loss) => failover.replaceChildren(html("div", {}, drawFailover(loss)));
  const { search, content } = table([
    textColumn("Loss of", ({ name }) => name, (loss) => html("button", { class: "name", onclick: () => show(loss) }, loss.name)),
    numberColumn("Replicas moved", ({ changes }) => sum(changes, (change) => (change.to ? change.replicas : 0))),
    numberColumn("Peak load then", ({ peak }) => peak, percent),
  ], losses, { names: ({ name }) => [name], prompt: "Find a loss" });
  show(losses[0]);
  const rent = sum(nodes, (node) => (node.standby ? node.fixedCost : 0));
  fill(content, {}, [
    standby.size > 0 && note(`${count(standby.size, "node")} on standby: ${number(rent)} of the cost.`),
    data.moreLosses > 0 && note(`${count(data.moreLosses, "smaller loss", "smaller losses")} are in the plan's file.`),
  ]);
  return [heading("What if nodes are lost?", search), beside(content, failover)];
}
