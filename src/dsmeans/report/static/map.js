// Makes the map's figure from its axes and the menus above it.

// With less of the map's area than this for each cluster in view, ids are drawn as plain text.
const PIXELS_PER_BADGE = 7000;
// About what the ticks and title of the other axis take from an axis' length.
const AXIS_PIXELS = 70;

const choice = (name) => document.getElementById(`map-${name}`)?.value;
const positions = (list) => [...list.keys()];

// A table of one column has no second axis, so each cluster gets a line, with its dots
// scattered about it.
function lanes(map) {
  return {
    cells: map.cells.cluster.map((lane, i) => 0.4 * ((Math.abs(Math.sin(i) * 1e4) % 1) - 0.5) - lane),
    centers: map.areas.map((lane) => -lane),
    radii: map.areas.map(() => 0.3),
    pins: [],
    frame: [0.4 - map.ids.length, 0.6],
  };
}

// The two axes, each with its range in view. A zoom holds on to its projection while that is offered.
function chosenAxes(map) {
  const menus = ["view", "x", "y"].map(choice).join();
  if (zoom && (zoom.menus !== menus || !(zoom.plane === "columns" || zoom.plane in map.planes))) zoom = null;
  const plane = zoom?.plane ?? (choice("view") === "projection" ? map.projection : choice("view"));
  const [x, y] = [choice("x") ?? 0, choice("y") ?? 1].map((j) => map.columns[j]);
  const axes = map.planes[plane] ?? [x, y ?? lanes(map)];
  const frames = axes.map((axis) => axis.frame);
  drawn = { menus, plane, frames, ranges: zoom?.ranges ?? frames };
  return axes.map((axis, i) => ({ ...axis, range: drawn.ranges[i] }));
}

const isInView = ({ range }, place) => place >= range[0] && place <= range[1];
const pixelsOf = ({ range }, place, length) => ((place - range[0]) / (range[1] - range[0])) * length;

// One trace for each cluster, so that its overlapping areas fill as one shape.
function areaTraces(map, x, y, dimmed) {
  const corners = map.areas.length > 200 ? 20 : 48;
  // Small clusters are paler, or a few wide ones would cloud all the rest.
  const shares = map.ids.map(() => 0);
  const total = map.cells.rows.reduce((sum, rows) => sum + rows);
  map.cells.cluster.forEach((cluster, i) => (shares[cluster] += map.cells.rows[i] / total));
  const strength = (cluster) => (dimmed(cluster) ? 0 : Math.min(1, Math.sqrt(shares[cluster] * shares.length)));
  const traces = map.ids.map((_, cluster) => ({
    x: [],
    y: [],
    mode: "none",
    fill: "toself",
    fillcolor: map.colors[cluster],
    opacity: 0.03 + 0.15 * strength(cluster),
    hoverinfo: "skip",
  }));
  map.areas.forEach((cluster, i) => {
    for (let corner = 0; corner <= corners; corner++) {
      const angle = (2 * Math.PI * corner) / corners;
      traces[cluster].x.push(corner < corners ? x.centers[i] + x.radii[i] * Math.cos(angle) : null);
      traces[cluster].y.push(corner < corners ? y.centers[i] + y.radii[i] * Math.sin(angle) : null);
    }
  });
  return traces;
}

function describeValues(axes, layer, i) {
  const named = axes.filter((axis) => axis.name !== undefined);
  return named.map((axis) => `${axis.name}: ${valueText(axis, axis[layer][i])}`);
}

function describeCell(map, i, axes) {
  const { cluster, rows, far } = map.cells;
  const id = map.ids[cluster[i]];
  const values = describeValues(axes, "cells", i);
  const size = `${rows[i].toLocaleString("en")} ${rows[i] === 1 ? "row" : "rows"}`;
  return [`<b>${far[i] ? "Far from cluster" : "Cluster"} ${id}</b>`, size, ...values].join("<br>");
}

function dotTrace(map, x, y, dimmed, width) {
  const { cluster, rows, far } = map.cells;
  const order = positions(rows).sort((a, b) => rows[b] - rows[a]);
  const average = rows.reduce((sum, n) => sum + n) / rows.length;
  // All dots together cover about the same share of the map, however many there are.
  const typical = Math.min(9, (7 * Math.sqrt(width)) / Math.sqrt(rows.length));
  const size = (i) => Math.min(26, Math.max(3, 0.6 * typical, typical * Math.sqrt(rows[i] / average)));
  return {
    x: order.map((i) => x.cells[i]),
    y: order.map((i) => y.cells[i]),
    mode: "markers",
    marker: {
      color: order.map((i) => (far[i] ? cssValue("--faint") : map.colors[cluster[i]])),
      symbol: order.map((i) => (far[i] ? "x" : "circle")),
      size: order.map((i) => (far[i] ? 6 : size(i))),
      opacity: order.map((i) => (dimmed(cluster[i]) ? 0.08 : 0.82)),
      line: { width: 0 },
    },
    hovertext: order.map((i) => describeCell(map, i, [x, y])),
    hoverinfo: "text",
  };
}

// Each id goes on the cell nearest to the middle of what shows of its cluster, as a ring's own middle is empty.
function labelSpots(map, x, y, chart) {
  const { cluster, rows, far } = map.cells;
  const pixels = (axis, i, length) => pixelsOf(axis, axis.cells[i], length);
  const shows = (i) => !far[i] && isInView(x, x.cells[i]) && isInView(y, y.cells[i]);
  const groups = map.ids.map(() => []);
  for (const i of positions(rows).filter(shows)) {
    groups[cluster[i]].push({ i, x: pixels(x, i, chart.clientWidth), y: pixels(y, i, chart.clientHeight) });
  }
  return groups.flatMap((spots, position) => {
    if (!spots.length) return [];
    const total = spots.reduce((sum, spot) => sum + rows[spot.i], 0);
    const mean = (of) => spots.reduce((sum, spot) => sum + rows[spot.i] * of(spot), 0) / total;
    const middle = { x: mean((spot) => spot.x), y: mean((spot) => spot.y) };
    const away = (spot) => Math.hypot(spot.x - middle.x, spot.y - middle.y);
    const nearest = spots.reduce((best, next) => (away(next) < away(best) ? next : best));
    const height = mean((spot) => Math.abs(spot.y - middle.y));
    return { ...nearest, position, total, height, radius: mean(away) };
  });
}

// The larger cluster wins where two labels would collide.
function withoutCollisions(spots, width, height) {
  const placed = [];
  for (const spot of spots.sort((a, b) => b.total - a.total)) {
    const collides = (other) => Math.abs(other.x - spot.x) < width && Math.abs(other.y - spot.y) < height;
    if (!placed.some(collides)) placed.push(spot);
  }
  return placed;
}

// A badge would hide a cluster that is no larger than it, so it then stands above or below.
function badges(map, x, y, spots, chart) {
  const lifted = spots.map((spot) => {
    const room = chart.clientHeight - AXIS_PIXELS / 2 - spot.y;
    const size = spot.radius < 16 ? 16 + 2 * spot.height : 0;
    const lift = size < room ? size : -size;
    return { ...spot, lift, y: spot.y + lift };
  });
  return withoutCollisions(lifted, 26, 20).map(({ i, position, lift }) => ({
    x: x.cells[i],
    y: y.cells[i],
    yshift: lift,
    text: `\u00a0${map.ids[position]}\u00a0`,
    showarrow: false,
    bgcolor: cssValue("--card"),
    bordercolor: map.colors[position],
    borderwidth: 1.5,
    borderpad: 1,
    font: { size: 12, weight: 600, color: cssValue("--ink") },
  }));
}

function plainLabels(map, x, y, spots) {
  const placed = withoutCollisions(spots, 22, 14);
  const halo = Array(4).fill(`0 0 2px ${cssValue("--card")}`).join(",");
  return {
    x: placed.map(({ i }) => x.cells[i]),
    y: placed.map(({ i }) => y.cells[i]),
    text: placed.map(({ position }) => String(map.ids[position])),
    mode: "text",
    textposition: "top center",
    textfont: { size: 11, weight: 600, color: cssValue("--ink"), shadow: halo },
    hoverinfo: "skip",
  };
}

function pinTrace(map, x, y) {
  return {
    x: x.pins,
    y: y.pins,
    mode: "markers",
    marker: { symbol: "star", size: 14, color: cssValue("--ink"), line: { color: cssValue("--card"), width: 1 } },
    hovertext: map.pins.map((label, i) => [`<b>${label}</b>`, ...describeValues([x, y], "pins", i)].join("<br>")),
    hoverinfo: "text",
  };
}

// Hosts of one botnet lie on one spot, where the first stands for all.
function pinLabels(map, x, y, chart) {
  const groups = [];
  for (const i of positions(map.pins).filter((i) => isInView(x, x.pins[i]) && isInView(y, y.pins[i]))) {
    const spot = { x: pixelsOf(x, x.pins[i], chart.clientWidth), y: pixelsOf(y, y.pins[i], chart.clientHeight) };
    const near = groups.find((other) => Math.abs(other.x - spot.x) < 150 && Math.abs(other.y - spot.y) < 24);
    if (near) near.others++;
    else groups.push({ ...spot, i, others: 0, side: spot.x < chart.clientWidth / 2 ? 1 : -1 });
  }
  return groups.map(({ i, others, side }) => ({
    x: x.pins[i],
    y: y.pins[i],
    xanchor: side > 0 ? "left" : "right",
    xshift: 10 * side,
    text: `\u00a0${map.pins[i]}${others ? ` and ${others} more` : ""}\u00a0`,
    showarrow: false,
    bgcolor: cssValue("--ink"),
    font: { size: 12, color: cssValue("--card") },
  }));
}

figureMakers.map = (map, chart) => {
  for (const part of document.querySelectorAll("#map [data-view]")) {
    part.hidden = part.dataset.view !== choice("view");
  }
  const [x, y] = chosenAxes(map);
  const dimmed = (cluster) => Boolean(choice("highlight")) && map.ids[cluster] !== Number(choice("highlight"));
  const spots = labelSpots(map, x, y, chart).filter(({ position }) => !dimmed(position));
  if (choice("highlight") && spots.length) drawn.focus = [x, y].map((axis) => axis.cells[spots[0].i]);
  const crowded = spots.length > (chart.clientWidth * chart.clientHeight) / PIXELS_PER_BADGE;
  return {
    data: [
      ...areaTraces(map, x, y, dimmed),
      dotTrace(map, x, y, dimmed, chart.clientWidth),
      plainLabels(map, x, y, crowded ? spots : []),
      pinTrace(map, x, y),
    ],
    layout: {
      xaxis: axisLayout(x, chart.clientWidth - AXIS_PIXELS, true),
      yaxis: axisLayout(y, chart.clientHeight - AXIS_PIXELS, false),
      annotations: [...badges(map, x, y, crowded ? [] : spots, chart), ...pinLabels(map, x, y, chart)],
      showlegend: false,
      // On a touch screen a drag has to scroll the page, until the reader zooms in.
      dragmode: touch ? zoom !== null && "pan" : "zoom",
    },
  };
};
