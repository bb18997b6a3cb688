// The paths about one body, in an orthographic view. Its z axis is the body's pole, and the frame does not turn.

const TINTS = { Sun: [255, 214, 130], Earth: [58, 116, 190], Mars: [190, 108, 72], Venus: [214, 190, 140],
  Jupiter: [200, 170, 135], Saturn: [210, 190, 145], Titan: [200, 150, 80], Io: [205, 190, 105] };
const GREY = [150, 152, 160];
const SHADING_PIXELS = 256;
const LONGEST_CHORD = Math.cos(0.6); // samples farther apart than this are drawn as dots

const camera = { yaw: 0, pitch: 0.4, reach: 1 };
const shading = new OffscreenCanvas(SHADING_PIXELS, SHADING_PIXELS);

/** Right, up, and towards the reader. */
function axesOf({ yaw, pitch }) {
  const out = [Math.cos(pitch) * Math.cos(yaw), Math.cos(pitch) * Math.sin(yaw), Math.sin(pitch)];
  const right = [-Math.sin(yaw), Math.cos(yaw), 0];
  return [right, cross(out, right), out];
}

/** Fits the paths in, and looks at the chosen one obliquely, from the side that its burns are on. */
function aimCamera() {
  const view = flight.views[shown.view];
  const places = shown.track.places[shown.view];
  let [farthest, normal, burns] = [view.radius, [0, 0, 0], [0, 0, 0]];
  for (let k = 0; k + 1 < shown.track.time.length; k++) {
    const [here, next] = [unit(row(places, k)), unit(row(places, k + 1))];
    if (Number.isNaN(here[0] + next[0])) continue;
    normal = cross(here, next).map((x, axis) => x + normal[axis]);
    if (isBurning(shown.track, k)) burns = here.map((x, axis) => x + burns[axis]);
  }
  for (const track of flight.tracks) {
    for (let k = 0; k < track.time.length; k++) farthest = Math.max(farthest, Math.hypot(...row(track.places[shown.view], k)) || 0);
  }
  const isFlat = farthest > 3 * view.radius;
  let best = -Infinity;
  for (let yaw = 0; yaw < 2 * Math.PI; yaw += 0.1) {
    for (const pitch of [0.3, 0.45, 0.6, 0.9]) {
      const out = axesOf({ yaw, pitch })[2];
      const slant = Math.abs(Math.abs(dot(out, unit(normal))) - (isFlat ? 0.8 : 0.45));
      const score = Math.min(dot(out, unit(burns)), 0.75) - 2 * slant + (view.sun ? 0.3 * dot(out, unit(row(view.sun, 0))) : 0);
      if (score > best) [best, camera.yaw, camera.pitch] = [score, yaw, pitch];
    }
  }
  camera.reach = 1.12 * farthest;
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
  const [x, y, radius] = [pen.width / 2, pen.height / 2 - 6, Math.max(view.radius * scale, 4)];
  const project = (place) => [x + scale * dot(place, axes[0]), y - scale * dot(place, axes[1]), dot(place, axes[2])];

  // What is beyond the body's centre is drawn first. The body hides it, and it is then shown faintly through that.
  const drawPaths = (isNear, opacity) => {
    for (const track of inDrawingOrder()) {
      const places = track.places[shown.view];
      strokeTrack(pen, track, (k) => {
        const [here, next] = [row(places, k), row(places, k + 1)];
        const [a, b] = [project(here), project(next)];
        if (Number.isNaN(a[0] + b[0]) || a[2] > 0 !== isNear) return [];
        const isChord = dot(here, next) < LONGEST_CHORD * Math.sqrt(dot(here, here) * dot(next, next));
        return [isChord ? [a[0], a[1], a[0], a[1]] : [a[0], a[1], b[0], b[1]]];
      }, opacity);
    }
  };
  for (const moon of view.moons) drawMoon(pen, moon, project, scale);
  drawPaths(false);
  drawBody(pen, view, x, y, radius, view.sun && unit(axes.map((axis) => dot(axis, placeNow(view.sun)))));
  if (radius > 30) drawGraticule(pen, view, project);
  else write(pen, view.name, x, y + radius + 12, ink.dim, "center");
  drawPaths(false, 0.22);
  drawPaths(true);
  drawShips(pen, project, (point) => point[2] < 0 && Math.hypot(point[0] - x, point[1] - y) < radius);

  const length = roundUp(50 / scale);
  const left = pen.width - 16 - length * scale;
  stroke(pen, new Path2D(`M${left} 30v4h${length * scale}v-4`), ink.dim);
  write(pen, length < 1e3 ? `${length} m` : `${number(length / 1e3)} km`, pen.width - 16, 20, ink.dim, "right");
}

function drawBody(pen, view, x, y, radius, sun) {
  const tint = TINTS[view.name] ?? GREY;
  const light = sun ?? [-0.3, 0.3, 0.9];
  const image = new ImageData(SHADING_PIXELS, SHADING_PIXELS);
  for (let k = 0; k < SHADING_PIXELS ** 2; k++) {
    const across = (2 * (k % SHADING_PIXELS) + 1) / SHADING_PIXELS - 1;
    const up = 1 - (2 * Math.floor(k / SHADING_PIXELS) + 1) / SHADING_PIXELS;
    const lit = Math.max(0, dot([across, up, Math.sqrt(Math.max(0, 1 - across ** 2 - up ** 2))], light));
    const brightness = radius > 8 ? 0.2 + 0.5 * lit ** 0.75 : 1;
    for (let channel = 0; channel < 4; channel++) image.data[4 * k + channel] = channel < 3 ? tint[channel] * brightness : 255;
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
      const [x, y, depth] = project(axesOf({ yaw: longitude + turned, pitch: latitude })[2].map((c) => c * view.radius));
      if (depth > 0) path[wasNear ? "lineTo" : "moveTo"](x, y);
      wasNear = depth > 0;
    }
  };
  for (let longitude = 0; longitude < 360; longitude += 30) trace(longitude ? faint : bold, (step) => [step - 90, longitude]);
  for (let latitude = -60; latitude < 90; latitude += 30) trace(latitude ? faint : bold, (step) => [latitude, 2 * step]);
  stroke(pen, faint, "#fff", 1, 0.08);
  stroke(pen, bold, "#fff", 1, 0.2);
}

function drawMoon(pen, moon, project, scale) {
  const path = new Path2D();
  for (let k = 0; k < moon.places.length / 3; k++) path.lineTo(...project(row(moon.places, k)).slice(0, 2));
  stroke(pen, path, ink.dim, 1, 0.4);
  const [x, y] = project(placeNow(moon.places));
  const radius = Math.max(moon.radius * scale, 6);
  marker(pen, x, y, `rgb(${TINTS[moon.name] ?? GREY})`, radius);
  write(pen, moon.name, x, y + radius + 12, ink.dim, "center");
}

function drawShips(pen, project, isHidden) {
  for (const track of inDrawingOrder().filter((one) => exists(one, shown.time))) {
    const [k, next, share] = locate(track, shown.time);
    const point = project(mix(row(track.places[shown.view], k), row(track.places[shown.view], next), share));
    const chosen = track === shown.track;
    if (Number.isNaN(point[0])) continue;
    pen.globalAlpha = isHidden(point) ? 0.4 : 1;
    const colour = STATUSES[track.status[k]] === "crashed" ? ink.bad : chosen ? "#fff" : ink.other;
    Object.assign(pen, { fillStyle: colour }).fill(disc(point[0], point[1], chosen ? 4.5 : 3));
    if (chosen || track.kind !== "ship" || flight.tracks.length <= 8) {
      write(pen, track.name, point[0] + 9, point[1] + (chosen ? -9 : 10), colour);
    }
  }
}
