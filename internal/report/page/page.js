
// The start. A section that has nothing to draw stays empty, and is not shown.

const sections = {
  summary: drawSummary,
  payments: drawPayments,
  attention: drawAttention,
  changes: drawChanges,
  growth: drawGrowth,
  nodes: drawNodes,
  losses: drawLosses,
  traffic: drawTraffic,
  queries: drawQueries,
};

for (const [id, draw] of Object.entries(sections)) {
  const section = fill(byID(id), { tabindex: -1 }, draw());
  const onclick = () => {
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  };
  if (section.childElementCount && id !== "summary") byID("contents").append(html("button", { onclick }, section.ariaLabel));
}
fill(byID("status"), { class: plan.status === "violated" ? "bad" : "good" }, [plan.status]);

addEventListener("keydown", (event) => event.key === "Escape" && selected && select());
byID("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = dark ? "light" : "dark";
});

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) layOutLists(".cards");
  drawnWidth = innerWidth;
});
for (const type of ["beforeprint", "afterprint"]) {
  addEventListener(type, () => {
    printing = type === "beforeprint";
    for (const details of document.querySelectorAll("details")) details.open = printing;
    layOutLists(".list");
  });
}
