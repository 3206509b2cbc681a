// The table of decisions. The address after # holds the filters and the open decision, so it can be shared.
// Users' text reaches the page only through textContent and Tabulator's plaintext formatter.
"use strict";

const { quarters, buckets, findings, points, margins } = siteData.decisions;
const form = document.querySelector(".filters");
const dialog = document.getElementById("decision");
const ANY = "*";

const percent = (value) => (value === null ? "" : d3.format("+.1%")(value));
const figureOf = d3.format(",.10~r");

// As `money` in domain/wording.py.
function inCurrency(amount, currency) {
  const size = Math.abs(amount);
  const format = size && size < 0.01 ? "+.3~r" : size >= 1 && ["JPY", "KRW"].includes(currency) ? "+,.0f" : "+,.2f";
  return `${d3.format(format)(amount * (1 + 1e-12))} ${currency}`;
}
const money = (row) => (row.pnl === null ? "" : inCurrency(row.pnl, row.currency));
const dayNumber = (date) => Date.parse(date) / DAY;

function resultOf(row) {
  if (row.raw_return === null) return "pending";
  if (row.won === null) return "not scored";
  return row.won ? "won" : "lost";
}

function rowAt(columns, place) {
  const row = { findings: [] };
  for (const name in columns) row[name] = columns[name]?.[place] ?? null;
  row.result = resultOf(row);
  row.opening = (row.text ?? "").slice(0, 200).replace(/\s+/g, " ");
  return row;
}
const rows = quarters.map((name) => siteData[name]).flatMap((columns) => columns.decision_id.map((_, place) => rowAt(columns, place)));
for (const [finding, places] of Object.entries(findings)) {
  for (const place of places) rows[place].findings.push(finding);
}

function offer(name, values) {
  const select = form.elements[name];
  for (const value of [...new Set(values)].sort()) select.add(new Option(cut(value, 50) || "(no source)", value));
  select.hidden = select.length < (name === "source" ? 3 : 2);
}
offer("source", rows.map((row) => row.source));
offer("result", rows.flatMap((row) => (row.won === null ? [row.result] : [row.result, "closed"])));
offer("finding", Object.keys(findings));

const hasAny = (field) => rows.some((row) => row[field]);
const isWide = innerWidth > 700;
const figure = { hozAlign: "right", headerHozAlign: "right", sorter: "number", sorterParams: { alignEmptyValues: "bottom" } };
function coloured(cell, text, sign) {
  const shown = document.createElement("span");
  shown.textContent = !isWide && cell.getData().result === "pending" ? "pending" : text;
  shown.className = sign > 0 ? "gain" : sign < 0 ? "loss" : "";
  return shown;
}
const asMove = (cell) => coloured(cell, percent(cell.getValue()), 0);
const asAlpha = (cell) => coloured(cell, percent(cell.getValue()), cell.getData().direction && cell.getValue());
const asMoney = (cell) => coloured(cell, money(cell.getData()), cell.getValue());
const widest = (text) => 24 + 8.2 * d3.max(rows, (row) => Math.min(text(row).length, 24));
const pickerOf = (row) => [row.source, row.account].filter(Boolean).join(" / ");
for (const row of rows) row.picker = pickerOf(row);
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
    { title: "Date", field: "date", width: isWide ? 96 : 88 },
    { title: "Ticker", field: "ticker", minWidth: isWide ? 96 : 60 },
    { title: isWide ? "Rating" : "Call", field: "rating", minWidth: isWide ? 76 : 40, widthGrow: 0.7 },
    isWide && hasAny("picker") && { title: "Picker", field: "picker", minWidth: widest(pickerOf) },
    isWide && { title: "Result", field: "result", width: 92 },
    isWide && { title: "Price", field: "raw_return", ...figure, formatter: asMove, width: 80 },
    hasAny("pnl") && { title: "P&L", field: "pnl", ...figure, formatter: asMoney, width: widest(money) - (isWide ? 0 : 14) },
    hasAny("alpha") && (isWide || !hasAny("pnl")) && { title: "Alpha", field: "alpha", ...figure, formatter: asAlpha, width: 84 },
    !isWide && !hasAny("pnl") && !hasAny("alpha") && { title: "Price", field: "raw_return", ...figure, formatter: asMove, width: 84 },
    isWide && hasAny("opening") && { title: "Thesis", field: "opening", widthGrow: 3.5 },
  ].filter(Boolean),
});

function searchable(row) {
  const texts = [row.decision_id, row.picker, row.rating, row.text, row.exit_note, row.reflection, row.extra];
  return (row.searchable ??= texts.join("\n").toLowerCase().replace(/[^\S\n]+/g, " "));
}

// ETH/USDT is stored as ETH-USD, EURUSD as EURUSD=X, and BRK.B as BRK-B.
const bare = (ticker) => ticker.toUpperCase().replace(/=[XF]$|:\w+$/, "").replace(/\W/g, "").replace(/(?<=.)USD[TC]$/, "USD");
const tickers = new Map(Object.keys(buckets).map((ticker) => [bare(ticker), ticker]));
const hasWord = (text, word) => ` ${text.replace(/[^\p{L}\p{N}]+/gu, " ")} `.includes(` ${word} `);

// A ticker such as T is part of most texts, and one such as NOW is a word too.
function matcher(term) {
  const phrase = term.replace(/^["“”]|["“”]$/g, "").toLowerCase();
  const finding = Object.keys(findings).find((id) => id.toLowerCase() === phrase);
  const ticker = Object.hasOwn(buckets, term.toUpperCase()) ? term.toUpperCase() : tickers.get(bare(term));
  const isWord = /^\p{L}{3,5}$/u.test(term) && term !== term.toUpperCase();
  if (finding) return (row) => row.findings.includes(finding);
  if (ticker && !isWord && phrase.length === term.length) return (row) => row.ticker === ticker;
  if (/^[a-z]{1,2}$/.test(phrase)) return (row) => hasWord(searchable(row), phrase);
  return (row) => searchable(row).includes(phrase);
}

function matchersOf(search) {
  const name = search.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim();
  const named = new Set([...new Set(rows.map(pickerOf))].filter((one) => name.includes(" ") && hasWord(one.toLowerCase(), name)));
  if (named.size) return [(row) => named.has(row.picker)];
  return (search.replace(/\s+/g, " ").match(/["“][^"”]+["”]?|[^ "“”]+/g) ?? []).map(matcher);
}

// The filters that only a link sets. Each gives its words and its test, from the link's value.
const LINKED = {
  point(key) {
    const { label, places } = Object.hasOwn(points, key) ? points[key] : { label: "A point that no longer holds", places: [] };
    const behind = new Set(places.map((place) => rows[place]));
    return [label, (row) => behind.has(row)];
  },
  account: (name) => [name && `Account ${name}`, (row) => row.account === name],
  unit: (unit) => [`Closed, and measured in ${unit}`, (row) => row.unit === unit && row.won !== null],
  ticker: (ticker) => [`On ${ticker}`, (row) => row.ticker === ticker],
  hour: (hour) => [`Opened from ${hour}:00 to ${hour}:59`, (row) => row.clock !== null && Math.floor(row.clock / 3600) === +hour],
  exit: (reason) => [`Exit: ${reason}`, (row) => (row.exit_reason ?? "not told") === reason],
  made: (period) => [`Made in ${period}`, (row) => row.date.startsWith(period) && row.won !== null],
  closed: (period) => [`Closed ${period.length > 7 ? "on" : "in"} ${period}`, (row) => row.closing_day?.startsWith(period)],
  week: (start) => [`Closed in the week of ${start}`, (row) => Math.floor((dayNumber(row.closed_on) - dayNumber(start)) / 7) === 0],
  conviction: (level) => [`Conviction ${Math.round(level * 10)}/10`, (row) => row.conviction !== null && Math.abs(row.conviction - level) <= 0.05],
  above: (edge) => [`A result above ${edgeOf(edge)}`, (row) => row.gain > +edge],
  up_to: (edge) => [`A result of ${edgeOf(edge)} or less`, (row) => row.gain <= +edge],
};
let linked = [];
const address = () => new URLSearchParams(location.hash.slice(1));
const edgeOf = (edge) => (["alpha", "return"].includes(address().get("unit")) ? percent(+edge) : figureOf(+edge));

function totalOf(shown) {
  const closed = shown.filter((row) => row.won !== null);
  const byUnit = d3.sort(d3.groups(closed, (row) => row.unit), ([, own]) => -own.length).slice(0, 3);
  const totals = byUnit.map(([unit, own]) =>
    own[0].pnl === null
      ? `a mean ${unit} of ${d3.format("+.2%")(d3.mean(own, (row) => row.gain))}`
      : inCurrency(d3.fsum(own, (row) => row.gain), unit),
  );
  return closed.length ? `. The ${whole(closed.length)} that won or lost came to ${totals.join(" and ")}.` : "";
}

function filter() {
  const { search, source, result, finding } = Object.fromEntries(new FormData(form));
  const narrowing = linked.map(([name, value]) => LINKED[name](value));
  const matchers = [...matchersOf(search), ...narrowing.map(([, test]) => test)];
  table.setFilter(
    (row) =>
      [ANY, row.source].includes(source) &&
      [ANY, row.result, row.won !== null && "closed"].includes(result) &&
      [ANY, ...row.findings].includes(finding) &&
      matchers.every((matches) => matches(row)),
  );
  const shown = table.getData("active");
  const notice = document.getElementById("narrowed");
  notice.firstChild.textContent = narrowing.map(([words]) => words && `${words}.`).join(" ");
  notice.hidden = !notice.firstChild.textContent.trim();
  document.getElementById("count").textContent = `${whole(shown.length)} of ${whole(rows.length)} shown${totalOf(shown)}`;
}

function addressOf(id) {
  const chosen = [...new FormData(form)].filter(([name, value]) => value !== (name === "search" ? "" : ANY));
  return `#${new URLSearchParams([...chosen, ...linked, ...(id ? [["id", id]] : [])])}`;
}

let filteredBy = null;

function followAddress() {
  const wanted = address();
  for (const field of form.elements) field.value = wanted.get(field.name) ?? (field.name === "search" ? "" : ANY);
  linked = [...wanted].filter(([name]) => Object.hasOwn(LINKED, name));
  if (filteredBy !== addressOf()) filter(); // which would go back to the first page
  filteredBy = addressOf();
  const row = rows.find((row) => row.decision_id === wanted.get("id"));
  if (row) show(row);
  else dialog.close();
}

function outcomeOf(row) {
  if (row.result === "pending") return `Pending: ${row.reason ?? "not measured yet"}.${row.detail ? ` ${row.detail}` : ""}`;
  const verdict = { won: "It won", lost: "It lost", "not scored": "It is not scored" }[row.result];
  const price = d3.format(",.6~r");
  const prices = row.entry_price ? `, from ${price(row.entry_price)} to ${price(row.exit_price)}` : "";
  // The return of a put is stored with its sign turned round.
  const move = row.instrument ? row.exit_price / row.entry_price - 1 : row.raw_return;
  const alpha = row.alpha === null ? "" : ` Its alpha against ${row.benchmark} was ${percent(row.alpha)}.`;
  const held = row.holding_days ? `over ${row.holding_days} session${row.holding_days === 1 ? "" : "s"}` : "within one session";
  return `${verdict}${row.pnl === null ? "" : `: ${money(row)}`}. The price moved ${percent(move)} ${held}${prices}.${alpha}`;
}

function fill(texts) {
  for (const [field, text] of Object.entries(texts)) dialog.querySelector(`[data-field=${field}]`).textContent = text;
}

function list(box, entries) {
  const item = (tag, text) => Object.assign(document.createElement(tag), { textContent: text, dir: "auto" });
  box.replaceChildren(...entries.flatMap(([name, value]) => [item("dt", name), item("dd", value)]));
}

// Times are on the exchange's clock, and a trade's exit keeps the offset of its entry.
function factsOf(row) {
  const moment = (seconds) => d3.utcFormat("%Y-%m-%d %H:%M:%S")(new Date(seconds * 1000));
  const at = (price) => (price === null ? "" : ` at ${figureOf(price)}`);
  const opened = row.clock === null ? row.date : moment(dayNumber(row.date) * 86400 + row.clock);
  const closed = row.exit_time === null ? row.exit_date : moment(row.exit_time);
  const facts = {
    Opened: (row.entry !== null || row.clock !== null) && opened + at(row.entry),
    Closed: row.is_trade && row.won !== null && closed + at(row.exit_price),
    Exit: row.exit_reason,
    Size: row.size !== null && figureOf(row.size),
    Fees: row.size !== null && row.won !== null && (row.fees === null ? "not known" : inCurrency(row.fees, row.currency ?? "").replace("+", "")),
    Stop: row.stop !== null && figureOf(row.stop),
    Target: row.target !== null && figureOf(row.target),
  };
  return Object.entries(facts).filter(([, value]) => value);
}

function show(row) {
  const conviction = row.conviction === null ? "" : `conviction ${d3.format(".1~f")(row.conviction * 10)}/10`;
  const own = Object.entries(JSON.parse(row.extra || "{}"));
  fill({
    made: [row.date, conviction, row.picker].filter(Boolean).join(" · "),
    call: `${row.rating} ${row.ticker}${row.instrument ? `, through ${row.instrument}` : ""}`,
    outcome: outcomeOf(row),
    thesis: (row.text || "None was given.") + (row.exit_note ? `\n\nAt the exit: ${row.exit_note}` : ""),
    reflection: row.reflection ?? "None yet.",
    author: (row.author ? { rules: "Written by rule.", imported: "It came with the decision." }[row.author] ?? `Written by ${row.author}.` : "")
      + (row.reflection && row.direction < 0 && row.alpha ? " It gives the ticker's own alpha, which has the opposite sign to a short call's." : ""),
    caption: "",
  });
  list(document.getElementById("facts"), factsOf(row));
  list(dialog.querySelector("#own dl"), own.map(([name, value]) => [name, typeof value === "object" ? JSON.stringify(value) : value]));
  document.getElementById("own").hidden = !own.length;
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

// An open decision is a step of its own in the browser's history, so Back closes it.
function choose(row) {
  history.pushState("opened", "", addressOf(row.getData().decision_id));
  show(row.getData());
}

function forgetDecision() {
  if (dialog.open || !address().has("id")) return;
  if (history.state === "opened") history.back();
  else history.replaceState(null, "", addressOf());
}

table.on("tableBuilt", followAddress);
table.on("rowClick", (_, row) => choose(row));
addEventListener("hashchange", followAddress);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => (filter(), history.replaceState(null, "", (filteredBy = addressOf()))));
dialog.addEventListener("close", forgetDecision);
