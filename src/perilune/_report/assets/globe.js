// The paths about one body, in an orthographic view. Its z axis is the body's pole, and the frame does not turn.

const TINTS = {
  Sun: [255, 214, 130], Venus: [214, 190, 140], Earth: [58, 116, 190], Mars: [190, 108, 72],
  Jupiter: [200, 170, 135], Io: [205, 190, 105], Saturn: [210, 190, 145], Titan: [200, 150, 80],
};
const GREY = [150, 152, 160];
const SHADING_PIXELS = 256;
const LONGEST_CHORD = Math.cos(0.6); // samples farther apart than this are drawn as dots

/** `reach` is half the picture's height, in metres. At `fullReach` it shows the whole path, and looks at `middle`. */
const camera = { yaw: 0, pitch: 0.4, reach: 1, fullReach: 1, middle: [0, 0, 0] };
const shading = new OffscreenCanvas(SHADING_PIXELS, SHADING_PIXELS);

/** Right, up, and towards the reader. */
function axesOf({ yaw, pitch }) {
  const out = [Math.cos(pitch) * Math.cos(yaw), Math.cos(pitch) * Math.sin(yaw), Math.sin(pitch)];
  const right = [-Math.sin(yaw), Math.cos(yaw), 0];
  return [right, cross(out, right), out];
}

/** Fits the chosen path in, or all if it is elsewhere, and looks obliquely from the side that its burns are on. */
function aimCamera() {
  const view = flight.views[shown.view];
  const placesOf = (track) => Array.from(track.time, (_, k) => row(track.places[shown.view], k));
  const own = placesOf(shown.track);
  const isHere = ([x]) => !Number.isNaN(x);
  const fitted = (own.some(isHere) ? own : flight.tracks.flatMap(placesOf)).filter(isHere);
  const extreme = (pick, measure, first) => fitted.reduce((most, place) => pick(most, measure(place)), first);
  const isWide = extreme(Math.max, (place) => Math.hypot(...place), 0) > 3 * view.radius;
  camera.middle = [0, 1, 2].map((axis) => {
    const along = (place) => place[axis];
    return isWide ? (extreme(Math.min, along, -view.radius) + extreme(Math.max, along, view.radius)) / 2 : 0;
  });
  const fromMiddle = (place) => Math.hypot(...place.map((x, axis) => x - camera.middle[axis]));
  camera.reach = camera.fullReach = 1.14 * extreme(Math.max, fromMiddle, fromMiddle([0, 0, 0]) + view.radius);

  let [normal, burns, best] = [[0, 0, 0], [0, 0, 0], -Infinity];
  own.map(unit).forEach((here, k, all) => {
    if (!all[k + 1] || !isHere(here) || !isHere(all[k + 1])) return;
    normal = cross(here, all[k + 1]).map((x, axis) => x + normal[axis]);
    if (isBurning(shown.track, k)) burns = here.map((x, axis) => x + burns[axis]);
  });
  for (let yaw = 0; yaw < 2 * Math.PI; yaw += 0.1) {
    for (const pitch of [0.3, 0.45, 0.6, 0.9]) {
      const facing = (direction) => dot(axesOf({ yaw, pitch })[2], unit(direction));
      const slant = Math.abs(Math.abs(facing(normal)) - (isWide ? 0.8 : 0.45));
      const sides = isWide ? -Math.abs(facing(camera.middle)) : Math.min(facing(burns), 0.75);
      const score = sides - 2 * slant + (view.sun ? 0.3 * facing(row(view.sun, 0)) : 0);
      if (score > best) [best, camera.yaw, camera.pitch] = [score, yaw, pitch];
    }
  }
}

/** From a path that is sampled evenly over the whole flight. */
function placeNow(places) {
  const at = ((shown.time - flight.start) / (flight.end - flight.start || 1)) * (places.length / 3 - 1);
  return mix(row(places, Math.floor(at)), row(places, Math.ceil(at)), at % 1);
}

function drawGlobe() {
  const pen = freshPen(element("globe"));
  const view = flight.views[shown.view];
  const axes = axesOf(camera);
  const scale = Math.min(pen.width, pen.height - 24) / 2 / camera.reach;
  const offset = scale * Math.min(1, camera.reach / camera.fullReach) ** 2; // zooming in closes on the body
  const x = pen.width / 2 - offset * dot(camera.middle, axes[0]);
  const y = pen.height / 2 - 6 + offset * dot(camera.middle, axes[1]);
  const radius = Math.max(view.radius * scale, 5);
  const project = (place) => [x + scale * dot(place, axes[0]), y - scale * dot(place, axes[1]), dot(place, axes[2])];

  // What is beyond the body's centre is drawn first. The body hides it, and it is then shown faintly through that.
  const tracks = inDrawingOrder().map((track) => ({ track, ...halvesOf(track, project) }));
  const labels = view.moons.map((moon) => drawMoon(pen, moon, project, scale));
  for (const { track, far } of tracks) strokeTrack(pen, track, far);
  drawBody(pen, view, x, y, radius, view.sun && unit(axes.map((axis) => dot(axis, placeNow(view.sun)))));
  if (radius > 30) drawGraticule(pen, view, project);
  else labels.push([view.name, x - radius - 5, y + radius + 8, ink.text, "right"]);
  for (const { track, far } of tracks.slice(-8)) strokeTrack(pen, track, far, 0.22);
  for (const { track, near } of tracks) strokeTrack(pen, track, near);
  const isHidden = (point) => point[2] < 0 && Math.hypot(point[0] - x, point[1] - y) < radius;
  drawLabels(pen, [...labels, ...drawShips(pen, project, isHidden).reverse()]);

  const length = roundUp(50 / scale);
  const left = pen.width - 16 - length * scale;
  stroke(pen, new Path2D(`M${left} 30v4h${length * scale}v-4`), ink.dim);
  write(pen, length < 1e3 ? `${length} m` : `${number(length / 1e3)} km`, pen.width - 16, 20, ink.dim, "right");
}

/** A track's paths beyond the body's centre, and on this side of it. */
function halvesOf(track, project) {
  const places = Array.from(track.time, (_, k) => row(track.places[shown.view], k));
  const points = places.map(project);
  const half = (isNear) =>
    pathsOf(track, (k, line) => {
      if (Number.isNaN(points[k][0] + points[k + 1][0]) || points[k][2] > 0 !== isNear) return;
      const [here, next] = [places[k], places[k + 1]];
      const end = points[dot(here, next) < LONGEST_CHORD * Math.sqrt(dot(here, here) * dot(next, next)) ? k : k + 1];
      line(points[k][0], points[k][1], end[0], end[1]);
    });
  return { far: half(false), near: half(true) };
}

function drawBody(pen, view, x, y, radius, sun) {
  const tint = TINTS[view.name] ?? GREY;
  const light = sun ?? [-0.3, 0.3, 0.9];
  const image = new ImageData(SHADING_PIXELS, SHADING_PIXELS);
  for (let k = 0; k < SHADING_PIXELS ** 2; k++) {
    const across = (2 * (k % SHADING_PIXELS) + 1) / SHADING_PIXELS - 1;
    const up = 1 - (2 * Math.floor(k / SHADING_PIXELS) + 1) / SHADING_PIXELS;
    const out = Math.sqrt(Math.max(0, 1 - across ** 2 - up ** 2));
    const lit = Math.max(0, dot([across, up, out], light));
    const brightness = radius > 8 ? 0.14 + 0.17 * out + 0.48 * lit ** 0.75 : 1;
    for (let channel = 0; channel < 3; channel++) image.data[4 * k + channel] = tint[channel] * brightness;
    image.data[4 * k + 3] = 255;
  }
  shading.getContext("2d").putImageData(image, 0, 0);
  const air = (radius * view.air) / view.radius;
  if (air) stroke(pen, disc(x, y, radius + air / 2), `rgb(${tint})`, air, 0.3);
  pen.save();
  pen.clip(disc(x, y, radius));
  pen.drawImage(shading, x - radius, y - radius, 2 * radius, 2 * radius);
  pen.restore();
}

function drawGraticule(pen, view, project) {
  const turned = view.meridian + view.spin * shown.time;
  const [faint, bold] = [new Path2D(), new Path2D()];
  const trace = (path, spot) => {
    for (let step = 0, wasNear = false; step <= 180; step++) {
      const [latitude, longitude] = spot(step).map((degrees) => (degrees * Math.PI) / 180);
      const [, , up] = axesOf({ yaw: longitude + turned, pitch: latitude });
      const [x, y, depth] = project(up.map((c) => c * view.radius));
      if (depth > 0) path[wasNear ? "lineTo" : "moveTo"](x, y);
      wasNear = depth > 0;
    }
  };
  for (let east = 0; east < 360; east += 30) trace(east ? faint : bold, (step) => [step - 90, east]);
  for (let north = -60; north < 90; north += 30) trace(north ? faint : bold, (step) => [north, 2 * step]);
  stroke(pen, faint, "#fff", 1, 0.08);
  stroke(pen, bold, "#fff", 1, 0.2);
}

/** Returns its label. */
function drawMoon(pen, moon, project, scale) {
  const path = new Path2D();
  for (let k = 0; k < moon.places.length / 3; k++) path.lineTo(...project(row(moon.places, k)).slice(0, 2));
  stroke(pen, path, ink.dim, 1, 0.4);
  const [x, y] = project(placeNow(moon.places));
  const radius = Math.max(moon.radius * scale, 6);
  marker(pen, x, y, `rgb(${TINTS[moon.name] ?? GREY})`, radius);
  return [moon.name, x - radius - 5, y + radius + 8, ink.text, "right"];
}

/** Returns their labels. */
function drawShips(pen, project, isHidden) {
  return inDrawingOrder().flatMap((track) => {
    const [k, next, share] = locate(track, shown.time);
    const point = project(mix(row(track.places[shown.view], k), row(track.places[shown.view], next), share));
    if (!exists(track, shown.time) || Number.isNaN(point[0])) return [];
    const [chosen, colour] = [track === shown.track, colourOf(track, k)];
    Object.assign(pen, { fillStyle: colour, globalAlpha: isHidden(point) ? 0.4 : 1 });
    pen.fill(disc(point[0], point[1], chosen ? 4.5 : 3));
    pen.globalAlpha = 1;
    const isNamed = chosen || track.kind !== "ship" || flight.tracks.length <= 8;
    return isNamed ? [[track.name, point[0] + 9, point[1] + (chosen ? -9 : 10), colour, "left"]] : [];
  });
}

/** One that would overlap an earlier one is left out. */
function drawLabels(pen, labels) {
  const taken = [];
  for (const [text, x, y, colour, side] of labels) {
    const { width } = pen.measureText(text);
    const left = side === "left" ? x : x - width;
    if (taken.some((box) => Math.abs(box.y - y) < 14 && left < box.right && box.left < left + width)) continue;
    taken.push({ y, left, right: left + width });
    Object.assign(pen, { strokeStyle: "#05070db0", lineWidth: 3, textAlign: side }).strokeText(text, x, y);
    write(pen, text, x, y, colour, side);
  }
}
