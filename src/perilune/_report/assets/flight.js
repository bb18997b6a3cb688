// The controls. The address may end with #t=SECONDS&ship=NAME, to open the page at a moment.

const PLAYING_SECONDS = 40;

const make = (name, textContent) => Object.assign(document.createElement(name), { textContent });
const isPlaying = () => element("play").ariaPressed === "true";

function showTime(time) {
  shown.time = clamp(time, shown.from, shown.to);
  const date = new Date(Date.parse(flight.epoch) + Math.round(shown.time) * 1e3).toISOString().slice(0, 19);
  element("clock").replaceChildren(make("b", `T+${clock(shown.time)}`), `${date.replace("T", " ")} UTC`);
  element("slider").value = (shown.time - shown.from) / (shown.to - shown.from || 1);
  element("cursor").style.left = `${xOfTime(shown.time, element("charts").clientWidth - 1)}px`;
  showReadout(shown.track, shown.time);
  drawMap();
  drawGlobe();
}

function showReadout(track, time) {
  const [k] = locate(track, time);
  const now = (key) => valueAt(track, key, time);
  const phase = track.phases.findLast(({ start, end }) => start <= time && time < end);
  const status = STATUSES[track.status[k]];
  const place = `${status} ${{ flying: "about", docked: "about" }[status] ?? "on"} ${flight.bodies[track.body[k]]}`;
  const figures = {
    Altitude: distance(now("altitude")),
    Speed: `${number(now("speed"), 1)} m/s`,
    Over: `${bearing(now("lat"), "NS", 2)} ${bearing(now("lon"), "EW", 2)}`,
    Throttle: `${number(100 * track.throttle[k])}%`,
    Fuel: `${number(now("fuel"))} kg`,
    ...(track.range && now("range") >= 0 && { [`Range to ${track.target}`]: distance(now("range")) }),
  };
  const doing = phase ? `${track.orders[phase.order] ?? phase.order}: ${phase.name} · ` : "";
  element("who").textContent = track.name;
  element("doing").textContent = exists(track, time) ? doing + place : "not in the world at this time";
  element("readout").replaceChildren(
    ...Object.entries(figures).map(([label, value]) => {
      const tile = make("div");
      tile.append(make("dt", label), make("dd", exists(track, time) ? value : "–"));
      return tile;
    }),
  );
}

function showWindow(from, to, time = shown.time) {
  [shown.from, shown.to] = [from, to].map((edge) => clamp(edge, flight.start, flight.end));
  element("whole").hidden = shown.from === flight.start && shown.to === flight.end;
  drawCharts();
  showTime(time);
}

function showView(view) {
  shown.view = view;
  [...element("views").children].forEach((tab, k) => (tab.ariaPressed = k === view));
  aimCamera();
}

/** In the view that holds the most of its flight. */
function showShip(name) {
  const index = Math.max(0, flight.tracks.findIndex((track) => track.name === name));
  shown.track = flight.tracks[index];
  element("ship").selectedIndex = index;
  document.querySelectorAll(".logbook").forEach((logbook, k) => (logbook.hidden = k !== index));
  const held = shown.track.places.map((places, k) =>
    shown.track.body.includes(flight.views[k].index) ? places.filter((x) => !Number.isNaN(x)).length : 0,
  );
  showView(held.indexOf(Math.max(...held)));
  showWindow(shown.from, shown.to);
}

function jumpTo(time) {
  if (time < shown.from || time > shown.to) showWindow(flight.start, flight.end, time);
  else showTime(time);
}

function play(then) {
  requestAnimationFrame((now) => {
    if (!isPlaying()) return;
    showTime(shown.time + ((now - (then ?? now)) / 1e3 / PLAYING_SECONDS) * (shown.to - shown.from));
    element("play").ariaPressed = shown.time < shown.to;
    play(now);
  });
}

/** Calls `moved` for each move of a drag, and `ended` at its end, with the event that began it too. */
function onDrag(target, moved, ended) {
  target.onpointerdown = (first) => {
    target.setPointerCapture(first.pointerId);
    target.onpointermove = (event) => moved(event, first);
    target.onpointerup = target.onpointercancel = (event) => {
      target.onpointermove = target.onpointerup = target.onpointercancel = null;
      if (event.type === "pointerup") ended?.(event, first);
    };
  };
}

const landmarks = () => [flight.start, ...shown.track.phases.flatMap(({ start, end }) => [start, end]), flight.end];
element("back").onclick = () => jumpTo(landmarks().findLast((time) => time < shown.time) ?? flight.start);
element("forth").onclick = () => jumpTo(landmarks().find((time) => time > shown.time) ?? flight.end);
element("play").onclick = () => {
  element("play").ariaPressed = !isPlaying();
  if (isPlaying() && shown.time >= shown.to) showTime(shown.from);
  play();
};
element("slider").oninput = ({ target }) => showTime(shown.from + target.value * (shown.to - shown.from));
element("whole").onclick = element("charts").ondblclick = () => showWindow(flight.start, flight.end);
element("ship").onchange = ({ target }) => showShip(flight.tracks[target.selectedIndex].name);

onDrag(element("globe"), ({ movementX, movementY }) => {
  camera.yaw -= movementX / 200;
  camera.pitch = clamp(camera.pitch + movementY / 200, -Math.PI / 2, Math.PI / 2);
  drawGlobe();
});
element("globe").addEventListener("wheel", (event) => {
  event.preventDefault();
  camera.reach = clamp(camera.reach * Math.exp(event.deltaY / 500), 0.3 * flight.views[shown.view].radius, 1e14);
  drawGlobe();
}, { passive: false });

const edges = (...events) =>
  events.map((event) => event.clientX - element("charts").getBoundingClientRect().left).sort((a, b) => a - b);
onDrag(
  element("charts"),
  (event, first) => {
    const [left, right] = edges(first, event);
    Object.assign(element("brush").style, { left: `${left}px`, width: `${right - left}px` });
    element("brush").hidden = false;
  },
  (event, first) => {
    const [from, to] = edges(first, event).map((x) => timeOfX(x, element("charts").clientWidth));
    element("brush").hidden = true;
    if (Math.abs(event.clientX - first.clientX) > 5 && to - from > 0.01) showWindow(from, to);
    else showTime(to);
  },
);

document.onclick = ({ target }) => {
  const { ship, time, until } = target.dataset;
  if (ship !== undefined) showShip(ship);
  else if (until) showWindow(time - 0.05 * (until - time) - 1, +until + 0.05 * (until - time) + 1, +until);
  else if (time) jumpTo(+time);
  if (ship !== undefined || time) document.querySelector(".stage").scrollIntoView({ behavior: "smooth" });
};

element("ship").append(...flight.tracks.map((track) => make("option", track.name)));
flight.views.forEach((view, k) => {
  element("views").appendChild(make("button", view.name)).onclick = () => {
    showView(k);
    showTime(shown.time);
  };
});
window.onresize = () => showWindow(shown.from, shown.to);

const wanted = new URLSearchParams(location.hash.slice(1));
shown.time = parseFloat(wanted.get("t") ?? flight.end) || 0;
showShip(wanted.get("ship"));
