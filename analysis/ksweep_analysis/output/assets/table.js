// The table of all results, which output/report/table.py packs. Only one page of it is ever in the DOM.

const PAGE_ROWS = 25;
const COLUMNS = [
  { heading: "Device", key: "machine" },
  { heading: "Where", key: "where" },
  { heading: "Op", key: "op" },
  { heading: "Type", key: "dtype" },
  { heading: "Problem", key: "problem" },
  { heading: "Implementation", key: "variant" },
  { heading: "Regime", key: "regime", brief: (text) => text.replace(/ (timer|cache|load)/g, "") },
  { heading: "Status", key: "status" },
  { heading: "Time", key: "time_s", unit: "s", factor: 1 },
  { heading: "Rate", key: "gflops", unit: "FLOP/s", factor: 1e9 },
  { heading: "Bandwidth", key: "gbytes_s", unit: "B/s", factor: 1e9 },
  { heading: "Of roofline", key: "roofline_share", unit: "%", factor: 100 },
];

function unpack(base64, Type) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Type(bytes.buffer);
}

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

// "m=64" finds neither m=640 nor dim=64, and "f16" does not find bf16.
function wordPattern(word) {
  const escaped = word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`(?<![a-z0-9])${escaped}${/=\d+$/.test(word) ? "(?![0-9])" : ""}`, "i");
}

class ResultsTable {
  constructor(data) {
    this.texts = mapValues(data.texts, ({ codes, words }) => ({ codes: unpack(codes, Uint32Array), words }));
    this.numbers = mapValues(data.numbers, (packed) => unpack(packed, Float32Array));
    this.samples = unpack(data.samples, Float32Array);
    this.sampleEnds = unpack(data.sampleEnds, Uint32Array);
    this.ids = unpack(data.ids, Uint32Array);
    this.order = Uint32Array.from({ length: data.count }, (_, row) => row);
    this.input = document.getElementById("filter");
    this.input.addEventListener("input", () => this.filter());
    document.getElementById("previous").addEventListener("click", () => this.turnTo(this.page - 1));
    document.getElementById("next").addEventListener("click", () => this.turnTo(this.page + 1));
    document.querySelector("#rows thead tr").append(...COLUMNS.map((column) => this.heading(column)));
    this.filter();
  }

  // The position in this table of a row of the results.
  find(id) {
    this.positions ??= new Map(Array.from(this.ids, (own, row) => [own, row]));
    return this.positions.get(Number(id)) ?? 0;
  }

  text(key, row) {
    return this.texts[key].words[this.texts[key].codes[row]];
  }

  describe(row) {
    return ["op", "dtype", "problem", "name", "variant"].map((key) => this.text(key, row)).filter(Boolean).join(" ");
  }

  heading(column) {
    const cell = element("th", { className: column.unit ? "number" : "" });
    cell.append(element("button", { type: "button", onclick: () => this.sort(column, cell) }, column.heading));
    return cell;
  }

  sort(column, cell) {
    const sign = cell.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const values = this.numbers[column.key] ?? this.ranks(this.texts[column.key]);
    const known = (row) => !Number.isNaN(values[row]);
    this.order.sort((a, b) => known(b) - known(a) || sign * (values[a] - values[b]) || 0);
    this.filter();
  }

  ranks({ codes, words }) {
    const { compare } = new Intl.Collator("en", { numeric: true });
    const rankOf = new Uint32Array(words.length);
    [...words.keys()].sort((a, b) => compare(words[a], words[b])).forEach((code, rank) => (rankOf[code] = rank));
    return codes.map((code) => rankOf[code]);
  }

  filter(text = this.input.value) {
    this.input.value = text;
    this.matches = this.order;
    for (const pattern of text.split(/\s+/).filter(Boolean).map(wordPattern)) {
      const columns = Object.values(this.texts).map(({ codes, words }) => ({ codes, hits: words.map((word) => pattern.test(word)) }));
      const hit = columns.filter(({ hits }) => hits.includes(true));
      this.matches = this.matches.filter((row) => hit.some(({ codes, hits }) => hits[codes[row]]));
    }
    this.turnTo(0);
  }

  turnTo(page) {
    this.page = page;
    const rows = this.matches.subarray(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
    const [first, last, total] = [page * PAGE_ROWS + 1, page * PAGE_ROWS + rows.length, this.matches.length];
    document.querySelector("#rows tbody").replaceChildren(...Array.from(rows, (row) => this.line(row)));
    document.getElementById("shown").textContent = total
      ? `Results ${first.toLocaleString("en")} to ${last.toLocaleString("en")} of ${total.toLocaleString("en")}.`
      : "No result matches.";
    document.getElementById("previous").disabled = page === 0;
    document.getElementById("next").disabled = last >= total;
  }

  line(row) {
    const cells = COLUMNS.map(({ key, unit, factor, brief = String }) => {
      if (!unit) return element("td", {}, brief(this.text(key, row)));
      const shownUnit = this.text("dtype", row) === "int8" ? unit.replace("FLOP", "OP") : unit;
      return element("td", { className: "number" }, quantity(this.numbers[key][row] * factor, shownUnit));
    });
    const choose = () => this.reveal(row);
    const onkeydown = (event) => event.key === "Enter" && choose();
    const className = row === this.chosen ? "chosen" : "";
    return element("tr", { className, tabIndex: 0, onclick: choose, onkeydown }, ...cells);
  }

  async reveal(row) {
    await this.showSamples(row);
    document.getElementById("samples").scrollIntoView({ block: "nearest" });
  }

  async showSamples(row) {
    this.chosen = row;
    this.turnTo(this.page);
    const figure = document.getElementById("samples");
    const samples = this.samples.subarray(this.sampleEnds[row - 1] ?? 0, this.sampleEnds[row]);
    const note = ["machine", "where", "regime", "status", "message"].map((key) => this.text(key, row));
    figure.querySelector("figcaption").replaceChildren(
      ...caption(`Raw samples of ${this.describe(row)}`, note.filter(Boolean).join(" · ")));
    figure.querySelector(".note").textContent = this.details(row, samples.length);
    const plot = figure.querySelector(".chart");
    plot.hidden = samples.length === 0;
    if (samples.length) await drawSamples(plot, samples, this.numbers.time_s[row]);
  }

  details(row, keptCount) {
    const n = mapValues(this.numbers, (values) => values[row]);
    return [
      n.time_s > 0 && `Time ${quantity(n.time_s, "s")}`,
      n.ci_low_s > 0 && `95% interval ${quantity(n.ci_low_s, "s")} to ${quantity(n.ci_high_s, "s")}`,
      `${n.sample_count} samples of ${n.calls_per_sample} calls`,
      keptCount < n.sample_count && `${keptCount} evenly spaced samples are drawn`,
      `repeat ${n.repeat}`,
      n.rel_error >= 0 && `error ${n.rel_error.toExponential(1)} of ${n.tolerance.toExponential(1)} allowed`,
      n.busbw_gbytes_s > 0 && `${quantity(n.busbw_gbytes_s * 1e9, "B/s")} on the bus`,
      quantity(n.power_w, "W"),
      this.text("library", row),
      this.text("algorithm", row),
    ].filter(Boolean).join(" · ");
  }
}
