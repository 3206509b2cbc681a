// Draws each chart at the width that it has, so that its text keeps its size on a phone.
"use strict";

const siteData = {}; // filled by the scripts under data/
const DAY = 86400000;
const PRINT_WIDTH = 700;
const [GOOD, BAD] = ["var(--good)", "var(--bad)"];
const COLOURS = { skill: GOOD, harm: BAD, favour: GOOD, avoid: BAD, helps: GOOD, hurts: BAD };
const ACCENT = "var(--accent)";
const SOFT = "var(--soft)";

// The same minus as in the pages' own text.
d3.formatDefaultLocale({ decimal: ".", thousands: ",", grouping: [3], currency: ["", ""], minus: "-" });

const dayOf = (number) => new Date(number * DAY);
const whole = d3.format(",");
const share = d3.format(".0%");
// Names often differ only at their end, so the middle goes.
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 8)}…${text.slice(-7)}` : text);
const timeAxis = (width) => ({ type: "utc", label: null, ticks: Math.min(8, width / 90) });

const CHARTS = {
  total({ days, totals, peaks, unit, is_money, found }, width) {
    const points = days.map((day, place) => ({ day: dayOf(day), total: totals[place], peak: peaks[place] }));
    const amount = (value) => d3.format(",~f")(value) + (is_money ? "" : "%");
    const marked = found ? [dayOf(found)] : [];
    const line = { x: "day", y: "total", curve: "step-after" };
    return {
      height: 250,
      marginLeft: 24 + 7.5 * d3.max(d3.ticks(...d3.extent(totals), 6), (tick) => amount(tick).length) || 50,
      x: timeAxis(width),
      y: { label: null, grid: true, ticks: 5, tickFormat: amount },
      marks: [
        Plot.areaY(points, { x: "day", y1: "total", y2: "peak", curve: line.curve, fill: BAD, fillOpacity: 0.22 }),
        Plot.ruleY([0], { stroke: SOFT }),
        Plot.ruleX(marked, { stroke: SOFT, strokeDasharray: "4 3" }),
        Plot.text(marked, { x: (day) => day, text: () => "found", frameAnchor: "top", dy: -16 }),
        Plot.lineY(points, { ...line, stroke: ACCENT, strokeWidth: 2 }),
        Plot.tip(points, Plot.pointerX({
          ...line,
          title: (point) => `${d3.utcFormat("%-d %B %Y")(point.day)}\n${amount(point.total)} ${is_money ? unit : ""}\nDrawdown ${amount(+(point.peak - point.total).toPrecision(6))}`,
        })),
      ],
    };
  },

  intervals({ rows, noun = "call" }, width) {
    const room = width < 500 ? 15 : 32;
    const labels = rows.map((row) => cut(row.label, room));
    const y = (_, place) => place;
    const colour = (row) => COLOURS[row.verdict] ?? ACCENT;
    // One row with a few wild calls must not squeeze the others, so its line may run off the edge.
    const reach = 3 * d3.median(rows, (row) => row.high - row.mean || undefined) || 0;
    const ends = rows.flatMap((row) => [
      Math.max(row.low ?? row.mean, row.mean - reach),
      Math.min(row.high ?? row.mean, row.mean + reach),
    ]);
    return {
      height: 44 + 26 * rows.length,
      marginTop: 14,
      marginLeft: 16 + 7.2 * d3.max(labels, (label) => label.length),
      marginRight: 90,
      x: { label: null, grid: true, domain: d3.extent([0, ...ends]), inset: 8, ticks: Math.max(3, width / 160), tickFormat: (value) => (value ? d3.format("+.2~%")(value) : "0") },
      y: { type: "point", label: null, tickSize: 0, tickFormat: (place) => labels[place] },
      marks: [
        Plot.ruleX([0], { stroke: SOFT }),
        Plot.ruleY(rows, { y, x1: "low", x2: "high", stroke: colour, strokeWidth: 3, strokeOpacity: 0.45, clip: true }),
        Plot.dot(rows, { y, x: "mean", fill: colour, r: 4.5 }),
        Plot.text(rows, { y, text: (row) => `${whole(row.calls)} ${noun}${row.calls === 1 ? "" : "s"}`, frameAnchor: "right", dx: 82, fill: SOFT }),
      ],
    };
  },

  rates({ rows, tone }, width) {
    const text = (row) => (row.rate === null ? "none has closed" : `${share(row.rate)} of ${whole(row.calls)}`);
    return {
      width: Math.min(width, 700),
      height: 40 + 34 * rows.length,
      marginLeft: 130,
      x: { domain: [0, 1], label: null, ticks: 2, tickFormat: share, grid: true },
      y: { domain: rows.map((row) => row.label), label: null, tickSize: 0 },
      marks: [
        Plot.barX(rows, { y: "label", x: "rate", fill: (row) => (row.is_other ? SOFT : COLOURS[tone]), fillOpacity: 0.4 }),
        Plot.text(rows, { y: "label", x: 0, text, textAnchor: "start", dx: 6, fontWeight: 600 }),
      ],
    };
  },

  calibration({ rows }, width) {
    return {
      width: Math.min(width, 520),
      height: 300,
      marginLeft: 48,
      marginTop: 30,
      marginBottom: 44,
      x: { domain: [0, 1], label: "Stated conviction", ticks: 5, tickFormat: (value) => `${value * 10}/10` },
      y: { domain: [0, 1], label: "Won", grid: true, ticks: 4, tickFormat: share },
      marks: [
        Plot.line([[0, 0], [1, 1]], { stroke: SOFT, strokeDasharray: "4 3" }),
        Plot.ruleX(rows, { x: "stated", y1: "low", y2: "high", stroke: ACCENT, strokeWidth: 3, strokeOpacity: 0.45 }),
        Plot.dot(rows, { x: "stated", y: "won", fill: ACCENT, r: 4.5 }),
      ],
    };
  },

  prices({ closes, events, hides_time }, width) {
    const point = { x: "day", y: "price" };
    const label = { ...point, text: "label", fontWeight: 600, fill: "currentColor", stroke: "var(--paper)" };
    return {
      height: 220,
      marginLeft: 64,
      x: { ...timeAxis(width), inset: 24, ...(closes.length ? {} : { ticks: events.slice(0, hides_time ? 1 : 2).map((event) => event.day), tickFormat: "%-d %b" }) },
      y: { label: null, grid: true, ticks: 4, inset: 22 },
      marks: [
        closes.length
          ? Plot.line(closes, { ...point, stroke: ACCENT, strokeWidth: 2 })
          : Plot.line(events, { ...point, stroke: SOFT, strokeDasharray: "4 3" }),
        Plot.dot(events, { ...point, fill: "currentColor", r: 5 }),
        Plot.text(events.slice(0, 1), { ...label, dy: -14 }),
        Plot.text(events.slice(1), { ...label, dy: 16 }),
      ],
    };
  },
};

function draw(box, chart, width = box.clientWidth) {
  const style = { fontSize: "13px", fontFamily: "inherit", overflow: "visible" };
  box.replaceChildren(Plot.plot({ width, style, marginBottom: 38, ...CHARTS[chart.kind](chart, width) }));
}

for (const data of document.querySelectorAll(".chart script")) {
  const box = data.parentElement;
  const chart = JSON.parse(data.textContent);
  let drawnAt = 0;
  const fit = (width) => {
    if (width && width !== drawnAt) draw(box, chart, (drawnAt = width));
  };
  fit(box.clientWidth);
  addEventListener("resize", () => fit(box.clientWidth));
  addEventListener("beforeprint", () => fit(PRINT_WIDTH));
  addEventListener("afterprint", () => fit(box.clientWidth));
}
