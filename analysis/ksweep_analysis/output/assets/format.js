// Numbers as people read them, and elements whose text stays text.

const PREFIXES = ["n", "µ", "m", "", "k", "M", "G", "T"];

function digits(value) {
  return value.toLocaleString("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
}

function prefixFor(value) {
  const power = value > 0 ? Math.floor(Math.log10(Number(value.toPrecision(3))) / 3) : 0;
  const kept = Math.min(Math.max(power, -3), 4);
  return [1000 ** kept, PREFIXES[kept + 3]];
}

function quantity(value, unit) {
  if (!(value > 0)) return "";
  if (unit === "%") return `${value.toFixed(value < 10 ? 1 : 0)}%`;
  const [factor, prefix] = prefixFor(unit === "s" ? Math.min(value, 1) : value);
  return `${digits(value / factor)} ${prefix}${unit}`;
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Plotly reads a subset of HTML in every text that it is given.
function literal(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
