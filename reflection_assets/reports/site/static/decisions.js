// The table of decisions. The address after # holds the filters and the open decision, so it can be shared.
// Users' text reaches the page only through textContent and Tabulator's plaintext formatter.
"use strict";

const { columns, buckets, findings, margins } = siteData.decisions;
const form = document.querySelector(".filters");
const dialog = document.getElementById("decision");
const ANY = "*";

const percent = (value) => (value === null ? "" : d3.format("+.1%")(value));
// Cents would show nothing of a currency such as BTC.
const inCents = new Set(columns.currency.filter((_, place) => Math.abs(columns.pnl[place]) >= 1));
const money = (row) => (row.pnl === null ? "" : `${d3.format(inCents.has(row.currency) ? "+,.2f" : "+.3~g")(row.pnl)} ${row.currency}`);
const dayNumber = (date) => Date.parse(date) / DAY;

function resultOf(row) {
  if (row.raw_return === null) return "pending";
  if (row.won === null) return "not scored";
  return row.won ? "won" : "lost";
}

const rows = columns.decision_id.map((_, place) => {
  const row = { findings: [] };
  for (const name in columns) row[name] = columns[name][place];
  row.result = resultOf(row);
  row.opening = (row.text ?? "").slice(0, 200).replace(/\s+/g, " ");
  return row;
});
for (const [finding, places] of Object.entries(findings)) {
  for (const place of places) rows[place].findings.push(finding);
}

function offer(name, values) {
  const select = form.elements[name];
  for (const value of [...new Set(values)].sort()) select.add(new Option(cut(value, 50) || "(no source)", value));
  select.hidden = select.length < 3 && name !== "finding" || select.length < 2;
}
offer("source", columns.source);
offer("result", rows.map((row) => row.result));
offer("finding", Object.keys(findings));

const hasAny = (field) => rows.some((row) => row[field]);
const isWide = innerWidth > 700;
const figure = { hozAlign: "right", headerHozAlign: "right", sorter: "number", sorterParams: { alignEmptyValues: "bottom" } };
const orPending = (cell, text) => new Text(!isWide && cell.getData().result === "pending" ? "pending" : text);
const asPercent = (cell) => orPending(cell, percent(cell.getValue()));
const asMoney = (cell) => orPending(cell, money(cell.getData()));
const table = new Tabulator("#decisions", {
  data: rows,
  index: "decision_id",
  layout: "fitColumns",
  pagination: true,
  paginationSize: 25,
  paginationButtonCount: isWide ? 5 : 1,
  placeholder: "No decision fits.",
  columnDefaults: { formatter: "plaintext", resizable: false, sorter: "string" },
  rowFormatter(row) {
    row.getElement().tabIndex = 0;
    row.getElement().onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), choose(row));
  },
  columns: [
    { title: "Date", field: "date", width: 96 },
    { title: "Ticker", field: "ticker", minWidth: 76 },
    { title: "Rating", field: "rating", minWidth: 76 },
    isWide && hasAny("source") && { title: "Source", field: "source", widthGrow: 1.6 },
    isWide && { title: "Result", field: "result", width: 92 },
    isWide && { title: "Price", field: "raw_return", ...figure, formatter: asPercent, width: 80 },
    hasAny("pnl") && { title: "P&L", field: "pnl", ...figure, formatter: asMoney, width: isWide ? 130 : 112 },
    hasAny("alpha") && (isWide || !hasAny("pnl")) && { title: "Alpha", field: "alpha", ...figure, formatter: asPercent, width: 84 },
    isWide && hasAny("opening") && { title: "Thesis", field: "opening", widthGrow: 3.5 },
  ].filter(Boolean),
});

function searchable(row) {
  const texts = [row.decision_id, row.source, row.rating, row.text, row.reflection, row.extra];
  return (row.searchable ??= texts.join("\n").toLowerCase());
}

// A ticker such as T is part of most texts, and one such as NOW is a word too.
function matcher(word) {
  const [ticker, lower] = [word.toUpperCase(), word.toLowerCase()];
  const isTicker = Object.hasOwn(buckets, ticker) && (word === ticker || word.length < 3);
  return isTicker ? (row) => row.ticker === ticker : (row) => searchable(row).includes(lower);
}

function filter() {
  const { search, source, result, finding } = Object.fromEntries(new FormData(form));
  const matchers = search.split(/\s+/).filter(Boolean).map(matcher);
  table.setFilter(
    (row) =>
      [ANY, row.source].includes(source) &&
      [ANY, row.result].includes(result) &&
      [ANY, ...row.findings].includes(finding) &&
      matchers.every((matches) => matches(row)),
  );
  document.getElementById("count").textContent = `${whole(table.getDataCount("active"))} of ${whole(rows.length)} shown`;
}

function remember(id) {
  const chosen = [...new FormData(form)].filter(([name, value]) => value !== (name === "search" ? "" : ANY));
  history.replaceState(null, "", `#${new URLSearchParams(id ? [...chosen, ["id", id]] : chosen)}`);
}

function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const field of form.elements) field.value = wanted.get(field.name) ?? (field.name === "search" ? "" : ANY);
  filter();
  const row = rows.find((row) => row.decision_id === wanted.get("id"));
  if (row) show(row);
}

function outcomeOf(row) {
  if (row.result === "pending") return `Pending: ${row.reason ?? "not measured yet"}.${row.detail ? ` ${row.detail}` : ""}`;
  const verdict = { won: "It won", lost: "It lost", "not scored": "It is not scored" }[row.result];
  const price = d3.format(",.6~r");
  const prices = row.entry_price ? `, from ${price(row.entry_price)} to ${price(row.exit_price)}` : "";
  // The return of a put is stored with its sign turned round.
  const move = row.instrument ? row.exit_price / row.entry_price - 1 : row.raw_return;
  const alpha = row.alpha === null ? "" : ` That is ${percent(row.alpha)} against ${row.benchmark}.`;
  const held = row.holding_days ? `over ${row.holding_days} session${row.holding_days === 1 ? "" : "s"}` : "within one session";
  return `${verdict}${row.pnl === null ? "" : `: ${money(row)}`}. The price moved ${percent(move)} ${held}${prices}.${alpha}`;
}

function fill(texts) {
  for (const [field, text] of Object.entries(texts)) dialog.querySelector(`[data-field=${field}]`).textContent = text;
}

function show(row) {
  const conviction = row.conviction === null ? "" : `conviction ${d3.format(".1~f")(row.conviction * 10)}/10`;
  const own = Object.entries(JSON.parse(row.extra || "{}"));
  fill({
    made: [row.date, conviction, row.source].filter(Boolean).join(" · "),
    call: `${row.rating} ${row.ticker}${row.instrument ? `, through ${row.instrument}` : ""}`,
    outcome: outcomeOf(row),
    thesis: (row.text || "None was given.") + (row.exit_note ? `\n\nAt the exit: ${row.exit_note}` : ""),
    reflection: row.reflection ?? "None yet.",
    author: row.author ? { rules: "Written by rule.", imported: "It came with the decision." }[row.author] ?? `Written by ${row.author}.` : "",
    extra: own.map(([name, value]) => `${name}: ${typeof value === "object" ? JSON.stringify(value) : value}`).join("\n"),
    caption: "",
  });
  const links = row.findings.map((id) => Object.assign(document.createElement("a"), { href: `findings/${id}.html`, textContent: id }));
  const under = links.flatMap((link, place) => [place ? ", " : "It falls under ", link]);
  const cameLater = links.length && !row.finding_id ? [". No finding had spoken of it when it was made."] : [];
  document.getElementById("under").replaceChildren(...under, ...cameLater);
  document.getElementById("prices").replaceChildren();
  dialog.dataset.id = row.decision_id;
  if (!dialog.open) dialog.showModal();
  withPrices(row.ticker, (prices) => dialog.dataset.id === row.decision_id && chartPrices(row, prices));
}

function withPrices(ticker, use) {
  const name = `prices-${buckets[ticker]}`;
  const loaded = () => use(siteData[name][ticker] ?? { days: [], closes: [] });
  if (name in siteData) return loaded();
  document.head.append(Object.assign(document.createElement("script"), { src: `data/${name}.js`, onload: loaded }));
}

function chartPrices(row, { days, closes }) {
  const [start, end] = [row.entry_date ?? row.date, row.exit_date ?? row.date].map(dayNumber);
  const first = Math.max(d3.bisectLeft(days, start) - margins.before, 0);
  const stop = Math.min(d3.bisectRight(days, end) + margins.after, days.length);
  // Bars that were kept for another decision, far from this one, are left out.
  const near = d3.range(first, stop).filter((bar) => days[bar] > start - 2 * margins.before && days[bar] < end + 2 * margins.after);
  const line = near.map((bar) => ({ day: dayOf(days[bar]), price: closes[bar] }));
  const closeOn = (day) => closes[Math.min(d3.bisectLeft(days, day), days.length - 1)];
  const sameDayShift = !line.length && start === end ? 0.5 : 0;
  const events = row.entry_price && row.exit_price
    ? [
        { label: "entry", day: dayOf(start), price: line.length ? closeOn(start) : row.entry_price },
        { label: "exit", day: dayOf(end + sameDayShift), price: line.length ? closeOn(end) : row.exit_price },
      ]
    : [];
  if (line.length) fill({ caption: `Adjusted daily closes.${row.is_trade ? " The dots mark the days of the fills." : ""}` });
  else fill({ caption: `No daily prices are stored for these days.${events.length ? " The dots are the two fills." : ""}` });
  const chart = { kind: "prices", closes: line, events, hides_time: Boolean(sameDayShift) };
  if (line.length || events.length) draw(document.getElementById("prices"), chart);
}

function choose(row) {
  remember(row.getData().decision_id);
  show(row.getData());
}

table.on("tableBuilt", followAddress);
table.on("rowClick", (_, row) => choose(row));
addEventListener("hashchange", followAddress);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => (filter(), remember()));
dialog.addEventListener("close", () => remember());
