
// What breaks first as the rates grow, and what more headroom would cost.

// ticks returns about four round values that span a range.
function ticks(least, most) {
  const rough = (most - least || Math.abs(most) || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((multiple) => multiple * unit >= rough);
  const first = Math.floor(least / step + noise);
  return Array.from({ length: Math.max(2, Math.ceil(most / step - noise) - first + 1) }, (_, i) => (first + i) * step);
}

// frontierChart is a staircase, since a point's cost buys any headroom up to its own.
function frontierChart(points) {
  // A point keeps its headroom after each loss. The plan's is that before any, so the two do not compare.
  const own = plan.headroom === undefined || data.losses.length ? [] : [plan];
  const all = [...points, ...own];
  const across = ticks(Math.min(...all.map((p) => p.headroom)), Math.max(...all.map((p) => p.headroom)));
  const up = ticks(Math.min(0, ...all.map((p) => p.cost)), Math.max(...all.map((p) => p.cost)));
  const [width, height] = [Math.min(440, innerWidth - 44), 210];
  const left = 10 + greatest(up, (cost) => textWidth(number(cost)));
  const x = (headroom) => left + ((width - left - 20) * (headroom - across[0])) / (across.at(-1) - across[0]);
  const y = (cost) => height - 38 - ((height - 62) * (cost - up[0])) / (up.at(-1) - up[0]);
  // The plan is a step too, if it is within every limit and no point beats it.
  const known = descending(plan.status === "violated" ? points : all, (p) => -p.headroom);
  const steps = known.filter((p, i) => known.slice(i + 1).every(({ cost }) => cost > p.cost));
  const stairs = steps.map((p, i) => `${i ? "V" : `M${left},`}${y(p.cost)} H${x(p.headroom)}`).join(" ");
  const bounds = points.filter((p) => p.bound !== undefined);
  const dot = (p, style) => svg("circle", { class: style, cx: x(p.headroom), cy: y(p.cost), r: p === plan ? 5 : 3.5 }, svg("title", {}, `${factor(p.headroom)} costs ${number(p.cost)}`));
  const label = points.map((p) => `${factor(p.headroom)} costs ${number(p.cost)}`).join("; ");
  return svg("svg", { id: "frontier", viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": label },
    up.map((cost) => [
      svg("line", { class: "grid", x1: left, x2: width, y1: y(cost), y2: y(cost) }),
      svg("text", { class: "soft", x: left - 6, y: y(cost) + 4, "text-anchor": "end" }, number(cost)),
    ]),
    across.map((headroom) => svg("text", { class: "soft", x: x(headroom), y: height - 20, "text-anchor": "middle" }, number(headroom) + "×")),
    svg("text", { class: "soft", x: 0, y: 12 }, "least cost"),
    svg("text", { class: "soft", x: width, y: height - 3, "text-anchor": "end" }, "headroom"),
    // A bound holds from its headroom upwards.
    bounds.length > 0 && svg("path", { class: "curve bound", d: bounds.map((p, i) => (i ? `H${x(p.headroom)} V${y(p.bound)}` : `M${x(p.headroom)},${y(p.bound)}`)).join(" ") }),
    svg("path", { class: "curve", d: stairs }),
    points.map((p) => dot(p, "point")),
    own.map((p) => dot(p, "point plan")));
}

function drawFrontier(points) {
  const rows = table([
    numberColumn("Headroom", (p) => p.headroom, factor),
    numberColumn("Cost", (p) => p.cost),
    numberColumn("Proved at least", (p) => p.bound),
  ], points);
  return html("div", {},
    html("h3", {}, "What would more headroom cost?"),
    frontierChart(points),
    note(`${data.losses.length ? "These headrooms hold after each loss too." : "The ring is this plan."} No plan costs less than the dashes.`),
    html("details", {}, html("summary", { class: "soft" }, "The figures"), rows.content));
}

function growthTable(limits) {
  const most = greatest(limits.slice(0, 6), (limit) => limit.factor);
  const bytes = ({ kind, subject }) => kind !== "bandwidth" && resources.some(({ name, bytes }) => bytes && subject.endsWith("/" + name));
  const tone = (limit) => (limit.factor < 1 - noise ? "over" : limit.factor <= plan.headroom * (1 + noise) ? "full" : "");
  return table([
    textColumn("Limit", limitName, (limit) => selector(limited(limit), limitName(limit))),
    { ...numberColumn("In use", ({ actual, limit }) => actual / limit), cell: (limit) => usage(limit.actual, limit.limit, bytes(limit)) },
    { title: "Breaks at", class: "bars", numeric: true, value: (limit) => limit.factor, cell: (limit) => gauge(limit.factor / (most || 1), factor(limit.factor), { tone: tone(limit), room: 6 }) },
  ], limits, { size: 6, wide: true, subjects: (limit) => [limited(limit)] }).content;
}

function growthVerdict(headroom) {
  if (headroom < 1 - noise) return `The plan cannot keep up: it carries ${factor(headroom)} the stated rates.`;
  if (factor(headroom) === factor(1)) return "The plan carries the stated rates, with nothing to spare.";
  return `Every rate and load can grow to ${factor(headroom)} the stated ones${data.losses.length ? ", while no node is lost" : ""}.`;
}

function drawGrowth() {
  if (!data.growth.length && !data.frontier.length) return [];
  const limits = data.growth.length > 0 &&
    html("div", { class: "major" }, html("p", {}, growthVerdict(plan.headroom)), growthTable(data.growth), data.hot.map((text) => html("p", { class: "soft warn" }, text)));
  return [heading("What breaks first as the rates grow?"), beside(limits, data.frontier.length > 0 && drawFrontier(data.frontier))];
}
