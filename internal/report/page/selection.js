
// The selected node, link or query, and how the page marks what it touches.

let selected;
let opener; // the element that gets the focus back
const onSelect = [];
const subjects = new WeakMap();

function touches(a, b) {
  const { node, link, query } = { [a.kind]: a, [b.kind]: b };
  if (query) return node ? query.nodes.has(node) : query.links.has(link);
  return [link.from, link.to].includes(node.site.name);
}

// isTouched reports whether the selection touches one of some items. If one is of the selection's
// own kind, only those count: a move is about its own nodes, not about all those of its query.
function isTouched(items) {
  if (!selected) return false;
  const alike = items.filter((item) => item?.kind === selected.kind);
  return alike.length ? alike.includes(selected) : items.some((item) => item && touches(item, selected));
}

// about marks an element whenever the selection touches one of some items.
function about(element, items) {
  subjects.set(element, items);
  element.classList.add("about");
  mark(element);
  return element;
}

function mark(element) {
  const hit = isTouched(subjects.get(element));
  element.classList.toggle("hit", hit);
  element.classList.toggle("dim", selected !== undefined && !hit);
}

// select opens the details of an item. With none, or the selected one, it closes them.
function select(item) {
  const details = byID("details");
  if (!details.contains(document.activeElement)) opener = document.activeElement;
  selected = item === selected ? undefined : item;
  for (const react of onSelect) react();
  document.querySelectorAll(".about").forEach(mark);
  details.hidden = !selected;
  details.replaceChildren(...(selected ? drawDetails(selected) : []));
  details.scrollTop = 0;
  (selected ? details : opener).focus({ preventScroll: true });
  if (selected && opener !== document.body) opener.scrollIntoView({ block: "nearest" });
}

// selector is a button that selects an item, or just the text if there is no item.
const selector = (item, text = item.name) => (item ? html("button", { class: "name", onclick: () => select(item) }, text) : text);
