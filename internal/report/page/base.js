"use strict";
// What the report and the service's home page share: elements, and figures in words.

// fill sets attributes, custom properties (--name), listeners (onname) and children.
// A string child is text, never markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const byID = (id) => document.getElementById(id);

const toDigits = Array.from({ length: 16 });
const significant = (x, digits) => (toDigits[digits] ??= new Intl.NumberFormat("en", { maximumSignificantDigits: digits })).format(x || 0);

// toCents keeps some digits, or more if it needs them for its whole part and two decimals.
const toCents = (x, digits) => significant(x, Math.min(15, Math.max(digits, Math.floor(Math.log10(Math.abs(x) || 1)) + 3)));
const number = (x) => toCents(x, 6);
const count = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;

// Sums of floats are off by about this share, which must not tip a rounding.
const noise = 1e-9;

// percent never shows 100% for a share that is below or above it, nor 0% for more than none.
function percent(share) {
  if (share === Infinity) return "over";
  const tenths = 1000 * share;
  if (share > noise && tenths < 1) return "<0.1%";
  const rounded = share > 1 + noise ? Math.max(1001, Math.round(tenths)) : share < 1 - noise ? Math.min(999, Math.round(tenths)) : 1000;
  return number(rounded / 10) + "%";
}

// factor rounds down, so that it promises no more growth than there is.
function factor(x) {
  const scale = x < 0.1 ? 1e4 : 100;
  return number(Math.floor(x * scale * (1 + noise)) / scale) + "×";
}

// gapText says how far a cost can be above the best, given a lower bound on that. The share
// is of the bound and rounds up, so it holds wherever the best lies.
function gapText(cost, bound) {
  if (bound === undefined) return "no bound is proved";
  if (cost - bound <= noise * Math.abs(cost)) return "proved optimal";
  if (bound <= 0) return `no plan costs less than ${number(bound)}`;
  const excess = Math.ceil((1000 * (cost - bound)) / bound - noise) / 10;
  return `at most ${number(excess)}% above optimal`;
}
