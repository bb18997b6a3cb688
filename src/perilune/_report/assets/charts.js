// The chosen ship's orders and phases, and under them a strip for each quantity, all on one axis of time.

const GUTTER = 158;
const [LANE, STRIP, GAP, AXIS] = [22, 58, 14, 20];
const ORDER_HUES = [205, 265, 160, 30, 330, 95];
const TIME_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

const xOfTime = (time, width) => GUTTER + ((time - shown.from) / (shown.to - shown.from || 1)) * (width - GUTTER);
const timeOfX = (x, width) => shown.from + clamp((x - GUTTER) / (width - GUTTER), 0, 1) * (shown.to - shown.from);

const roams = (track) => track.body.some((body) => body !== track.body[0]);
const lanesHeight = () => (2 + roams(shown.track)) * LANE;

function stripsOf(track) {
  return [
    { key: "altitude", label: "Altitude", unit: "km", factor: 1e-3, colour: ink.coast, logarithmic: roams(track) },
    { key: "speed", label: "Speed", unit: "m/s", factor: 1, colour: ink.other },
    { key: "throttle", label: "Throttle", unit: "%", factor: 100, colour: ink.burn, bounds: [0, 100] },
    { key: "fuel", label: "Fuel", unit: "kg", factor: 1, colour: ink.good },
    { key: "range", label: "Range", unit: "km", factor: 1e-3, colour: "#ff8fc7", logarithmic: true },
  ].filter((strip) => track[strip.key]);
}

function drawCharts() {
  const strips = stripsOf(shown.track);
  element("charts").style.height = `${lanesHeight() + strips.length * (STRIP + GAP) + 6 + AXIS}px`;
  const pen = freshPen(element("charts"));
  drawTimeAxis(pen);
  drawPhases(pen, shown.track);
  strips.forEach((strip, k) => drawStrip(pen, shown.track, strip, lanesHeight() + GAP + k * (STRIP + GAP)));
}

function drawTimeAxis(pen) {
  const least = ((shown.to - shown.from || 1) * 110) / (pen.width - GUTTER);
  const step = least < 1 ? roundUp(least) : (TIME_STEPS.find((one) => one >= least) ?? 86400 * roundUp(least / 86400));
  for (let count = Math.ceil(shown.from / step); count * step <= shown.to; count++) {
    const [time, x] = [count * step, Math.round(xOfTime(count * step, pen.width)) + 0.5];
    stroke(pen, new Path2D(`M${x} ${lanesHeight()}V${pen.height - AXIS}`), ink.line, 1, 0.7);
    const text = step >= 86400 ? `${time / 86400}d` : clock(time, Math.max(0, -Math.floor(Math.log10(step))));
    write(pen, text, x, pen.height - 8, ink.dim, x > pen.width - 40 ? "right" : "center");
  }
}

function drawPhases(pen, track) {
  const block = (lane, text, start, end, colour) => {
    if (end < shown.from || start > shown.to) return;
    const [left, right] = [start, end].map((time) => xOfTime(clamp(time, shown.from, shown.to), pen.width));
    Object.assign(pen, { fillStyle: colour }).fillRect(left, lane * LANE, Math.max(right - left - 1, 1), LANE - 2);
    if (pen.measureText(text).width + 8 < right - left) write(pen, text, left + 5, (lane + 0.5) * LANE - 1, "#fff");
  };
  [...Map.groupBy(track.phases, (phase) => phase.order)].forEach(([order, phases], count) => {
    const hue = ORDER_HUES[count % ORDER_HUES.length];
    block(0, track.orders[order] ?? order, phases[0].start, phases.at(-1).end, `hsl(${hue} 48% 38%)`);
    phases.forEach(({ name, start, end }, k) => block(1, name, start, end, `hsl(${hue} 36% ${k % 2 ? 31 : 24}%)`));
  });
  write(pen, "Order", 0, 0.5 * LANE, ink.text);
  write(pen, "Phase", 0, 1.5 * LANE, ink.text);
  if (!roams(track)) return;
  const entries = [...track.body.keys()].filter((k) => track.body[k] !== track.body[k - 1]);
  entries.forEach((k, count) => {
    const end = track.time.at(entries[count + 1] ?? -1);
    block(2, flight.bodies[track.body[k]], track.time[k], end, `hsl(220 12% ${count % 2 ? 30 : 22}%)`);
  });
  write(pen, "About", 0, 2.5 * LANE, ink.text);
}

/** Round figures that hold all of the values. */
function boundsOf(values, logarithmic) {
  const [low, high] = values.reduce(([a, b], v) => [Math.min(a, v), Math.max(b, v)], [Infinity, -Infinity]);
  if (low > high) return [0, 1];
  if (logarithmic) return [Math.floor(low), Math.max(Math.ceil(high), Math.floor(low) + 1)];
  if (high - low <= 1e-6 * high) return [0, roundUp(Math.max(high, 1))];
  const step = roundUp(Math.max(high - low, 1e-2) / 8);
  const bottom = Math.floor(low / step + 1e-2) * step;
  return [bottom, Math.max(Math.ceil(high / step - 1e-2) * step, bottom + step)];
}

function drawStrip(pen, track, strip, top) {
  const [first, last] = [locate(track, shown.from)[0], locate(track, shown.to)[1]];
  const scaled = (value) => (strip.logarithmic ? Math.log10(Math.max(value, 1) * strip.factor) : value * strip.factor);
  const points = [];
  for (let k = first; k <= last; k++) {
    const time = clamp(track.time[k], shown.from, shown.to);
    const value = time === track.time[k] ? track[strip.key][k] : valueAt(track, strip.key, time);
    if (!Number.isNaN(value)) points.push([xOfTime(time, pen.width), scaled(value)]);
  }
  const [low, high] = strip.bounds ?? boundsOf(points.map(([, value]) => value), strip.logarithmic);
  const y = (value) => top + STRIP * (1 - clamp((value - low) / (high - low), 0, 1));

  write(pen, strip.label, 0, top + STRIP / 2 - 8, ink.text);
  write(pen, strip.unit + (strip.logarithmic ? ", log" : ""), 0, top + STRIP / 2 + 8);
  for (const level of [low, high]) {
    const figure = (strip.logarithmic ? 10 ** level : level + 0).toLocaleString("en-US", { maximumFractionDigits: 3 });
    stroke(pen, new Path2D(`M${GUTTER} ${y(level) + 0.5}H${pen.width}`), ink.line);
    write(pen, figure, GUTTER - 8, y(level) + (level === low ? -3 : 4), ink.dim, "right");
  }
  if (!points.length) return;
  const line = new Path2D();
  for (const column of Map.groupBy(points, ([x]) => Math.round(x)).values()) {
    const byValue = column.toSorted((a, b) => a[1] - b[1]); // within a pixel, only the extremes and the ends show
    const kept = [column[0], byValue[0], byValue.at(-1), column.at(-1)];
    for (const [x, value] of column.filter((point) => kept.includes(point))) line.lineTo(x, y(value));
  }
  stroke(pen, line, strip.colour, 1.5);
  line.lineTo(points.at(-1)[0], y(low));
  line.lineTo(points[0][0], y(low));
  Object.assign(pen, { fillStyle: strip.colour, globalAlpha: 0.11 }).fill(line);
  pen.globalAlpha = 1;
}
