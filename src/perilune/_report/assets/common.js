// The flight's data, what the reader has chosen to look at, and what all the pictures share.

const element = (id) => document.getElementById(id);
const flight = JSON.parse(element("data").textContent);

const unpack = (text, Kind = Float32Array) => new Kind(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
for (const track of flight.tracks) {
  track.time = unpack(track.time, Float64Array);
  track.places = track.places.map((places) => unpack(places));
  for (const key in track.series) track[key] = unpack(track.series[key]);
  track.phases = track.phases.map(([order, name, start, end]) => {
    return { order, name: name.replaceAll("_", " "), start, end };
  });
}
for (const view of flight.views) {
  view.sun &&= unpack(view.sun);
  for (const moon of view.moons) moon.places = unpack(moon.places);
}

const shown = { track: flight.tracks[0], view: 0, time: flight.end, from: flight.start, to: flight.end };

const style = getComputedStyle(document.documentElement);
const ink = Object.fromEntries(
  ["card", "line", "text", "dim", "coast", "burn", "other", "good", "bad"].map((name) => [
    name,
    style.getPropertyValue(`--${name}`),
  ]),
);
const BRIGHT_SAMPLES = 2500; // a dozen revolutions or so; more would hide one another
const STATUSES = ["flying", "landed", "docked", "crashed"];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (a) => Array.from(a, (x) => x / (Math.hypot(...a) || 1));
const row = (places, k) => [places[3 * k], places[3 * k + 1], places[3 * k + 2]];
const mix = (a, b, share) => a.map((x, axis) => x + share * (b[axis] - x));

/** The last sample at or before a time, the one after it, and how far the time is between them. */
function locate(track, time) {
  let [low, high] = [0, track.time.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (track.time[middle] <= time) low = middle;
    else high = middle - 1;
  }
  const next = Math.min(low + 1, track.time.length - 1);
  return [low, next, clamp((time - track.time[low]) / (track.time[next] - track.time[low] || 1), 0, 1)];
}

const exists = (track, time) => track.time[0] <= time && time <= track.time.at(-1);

function valueAt(track, key, time) {
  const [k, next, share] = locate(track, time);
  const change = track[key][next] - track[key][k];
  if (key !== "lon") return track[key][k] + share * change;
  return ((track.lon[k] + share * (((change + 540) % 360) - 180) + 540) % 360) - 180;
}

function number(value, digits = 0) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" };
  return value.toLocaleString("en-US", options);
}

const distance = (metres) => (metres < 1e4 ? `${number(metres)} m` : `${number(metres / 1e3, +(metres < 1e7))} km`);

function clock(seconds, digits = 0) {
  const whole = +seconds.toFixed(digits);
  const [days, hours, minutes] = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60].map(Math.floor);
  const second = (whole % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return `${days ? `${days}d ` : ""}${hours}:${String(minutes).padStart(2, "0")}:${second}`;
}

/** The least of 1, 2 and 5 times a power of ten that is as much as this. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value * (1 - 1e-9));
}

/** Clears a canvas, and returns a pen that draws on it in CSS pixels. */
function freshPen(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = Object.assign(canvas.getContext("2d"), { width, height, lineJoin: "round", textBaseline: "middle" });
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  return pen;
}

function stroke(pen, path, colour, lineWidth = 1, globalAlpha = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth, globalAlpha }).stroke(path);
  pen.globalAlpha = 1;
}

function write(pen, text, x, y, colour = ink.dim, textAlign = "left") {
  Object.assign(pen, { fillStyle: colour, textAlign }).fillText(text, x, y);
}

function disc(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

function marker(pen, x, y, colour, radius) {
  stroke(pen, disc(x, y, radius), "#05070d", 3);
  Object.assign(pen, { fillStyle: colour }).fill(disc(x, y, radius));
}

/** An impulse spends fuel between two samples at one time. */
const isBurning = (track, k) =>
  track.throttle[k] > 0 || (track.time[k] === track.time[k + 1] && track.fuel[k] > track.fuel[k + 1]);

/** The chosen track comes last, so that it is drawn on top. */
const inDrawingOrder = () => [...flight.tracks.filter((track) => track !== shown.track), shown.track];

/**
 * The part of a track that is in the window of time, as four paths: flown lately or not, and coasting or burning.
 * `draw(k, line)` calls `line(x, y, x, y)` for what lies between sample k and the next.
 */
function pathsOf(track, draw) {
  const paths = Array.from({ length: 4 }, () => new Path2D());
  let [path, lastPath, lastX, lastY] = [];
  const line = (x, y, endX, endY) => {
    if (path !== lastPath || x !== lastX || y !== lastY) path.moveTo(x, y);
    path.lineTo(endX + 0.01, endY); // a line of no length would not be drawn
    [lastPath, lastX, lastY] = [path, endX, endY];
  };
  const [now] = locate(track, shown.time);
  for (let k = locate(track, shown.from)[0], last = locate(track, shown.to)[1]; k < last; k++) {
    path = paths[2 * (track.time[k] < shown.time && k > now - BRIGHT_SAMPLES) + isBurning(track, k)];
    draw(k, line);
  }
  return paths;
}

function strokeTrack(pen, track, paths, opacity = 1) {
  const chosen = track === shown.track;
  pen.lineCap = "round";
  paths.forEach((path, index) => {
    const [lately, burning] = [index >> 1, index & 1];
    const colour = burning ? ink.burn : chosen ? ink.coast : ink.other;
    const strength = (lately ? 1 : 0.3) * (chosen ? 1 : burning ? 0.8 : flight.tracks.length > 8 ? 0.35 : 0.6);
    stroke(pen, path, colour, (chosen ? 1.7 : 1) * (burning ? 2.2 : 1), opacity * strength);
  });
}

const colourOf = (track, k) =>
  STATUSES[track.status[k]] === "crashed" ? ink.bad : track === shown.track ? "#fff" : ink.other;
