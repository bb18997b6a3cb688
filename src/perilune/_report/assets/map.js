// Ground tracks on the body that the chosen ship is about, with longitude and latitude to one scale.

const LONGEST_LEG = 40; // degrees of arc; samples farther apart than this are drawn as dots

function drawMap() {
  const pen = freshPen(element("map"));
  const body = shown.track.body[locate(shown.track, shown.time)[0]];
  const x = (longitude) => ((longitude + 180) / 360) * pen.width;
  const y = (latitude) => ((90 - latitude) / 180) * pen.height;
  element("over").textContent = `over ${flight.bodies[body]}`;

  pen.fillStyle = `rgb(${TINTS[flight.bodies[body]] ?? GREY}, 0.09)`;
  pen.fillRect(0, 0, pen.width, pen.height);
  for (let longitude = -150; longitude < 180; longitude += 30) {
    stroke(pen, new Path2D(`M${x(longitude)} 0V${pen.height}`), "#fff", 1, longitude ? 0.06 : 0.16);
    if (longitude % 60 === 0) write(pen, bearing(longitude, "EW"), x(longitude), pen.height - 9, ink.dim, "center");
  }
  for (let latitude = -60; latitude < 90; latitude += 30) {
    stroke(pen, new Path2D(`M0 ${y(latitude)}H${pen.width}`), "#fff", 1, latitude ? 0.06 : 0.16);
    write(pen, bearing(latitude, "NS"), 5, y(latitude) - 8);
  }

  for (const track of inDrawingOrder()) {
    const paths = pathsOf(track, (k, line) => {
      if (track.body[k] !== body || track.body[k + 1] !== body) return;
      const [from, to, start, end] = [track.lon[k], track.lon[k + 1], track.lat[k], track.lat[k + 1]];
      const wrap = 360 * Math.round((to - from) / 360);
      const leg = Math.hypot((to - wrap - from) * Math.cos((start * Math.PI) / 180), end - start);
      if (leg > LONGEST_LEG) return line(x(from), y(start), x(from), y(start));
      line(x(from), y(start), x(to - wrap), y(end));
      if (wrap) line(x(from + wrap), y(start), x(to), y(end));
    });
    strokeTrack(pen, track, paths);
    const [k] = locate(track, shown.time);
    if (exists(track, shown.time) && track.body[k] === body) {
      const [longitude, latitude] = ["lon", "lat"].map((key) => valueAt(track, key, shown.time));
      marker(pen, x(longitude), y(latitude), colourOf(track, k), track === shown.track ? 4.5 : 3);
    }
  }
}

function bearing(degrees, sides, digits = 0) {
  const size = Math.abs(degrees).toFixed(digits);
  return `${size}°${+size ? sides[+(degrees < 0)] : ""}`;
}
