// The top-down map of cameras, bearings and incident positions.

import { createSvgElement, getElement, patchChildren, setText } from "./dom.js";
import { shortenId } from "./format.js";

const WIDTH = 420;
const HEIGHT = 220;
const ROW_COUNT = 7;
const MIN_SPAN_M = 6;
const BEARING_LENGTH_M = 5;
const SIGMAS_95 = 2.45; // of a two-dimensional normal distribution

/** Return the horizontal 95% confidence ellipse of `incident`, with its semi-axes in meters. */
function computeEllipse(incident) {
  const [xx, xy, , , yy] = incident.position_covariance;
  const mean = (xx + yy) / 2;
  const spread = Math.hypot((xx - yy) / 2, xy);
  const [major, minor] = [mean + spread, Math.max(mean - spread, 0)].map((variance) => SIGMAS_95 * Math.sqrt(variance));
  return { major, minor, degrees: (Math.atan2(2 * xy, xx - yy) * 90) / Math.PI };
}

function getEndPoint(incident) {
  return incident.position ?? incident.bearing_origin.map((value, axis) => value + BEARING_LENGTH_M * incident.bearing[axis]);
}

/** Return a view that contains `points`. Its scale and center change in steps, so it is steady while the robot drives. */
function fitView(points) {
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const span = Math.max(((right - left) * HEIGHT) / WIDTH, top - bottom) * 1.6;
  const minStep = Math.max(span, MIN_SPAN_M) / ROW_COUNT;
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(minStep))).find((size) => size >= minStep);
  const scale = HEIGHT / (ROW_COUNT * step);
  const [x, y] = [left + right, bottom + top].map((sum) => Math.round(sum / 2 / step) * step);
  const project = (point) => [WIDTH / 2 + (point[0] - x) * scale, HEIGHT / 2 - (point[1] - y) * scale];
  return { step, scale, project };
}

function createGrid({ step, scale }) {
  let path = "";
  for (let index = -2 * ROW_COUNT; index <= 2 * ROW_COUNT; index++) {
    const offset = index * step * scale;
    path += `M${WIDTH / 2 + offset} 0V${HEIGHT}M${-WIDTH} ${HEIGHT / 2 + offset}H${2 * WIDTH}`;
  }
  return [createSvgElement("path", { class: "grid", d: path }), createSvgElement("text", { x: 8, y: HEIGHT - 8 }, `${step} m grid`)];
}

function createIncidentShape(incident, view) {
  const [x, y] = view.project(getEndPoint(incident));
  const [x1, y1] = view.project(incident.bearing_origin ?? getEndPoint(incident));
  const shapes = [createSvgElement("line", { class: "bearing", x1, y1, x2: x, y2: y })];
  if (incident.position) {
    const { major, minor, degrees } = computeEllipse(incident);
    const transform = `translate(${x} ${y}) rotate(${-degrees})`;
    shapes.push(createSvgElement("ellipse", { class: "uncertainty", rx: major * view.scale, ry: minor * view.scale, transform }));
    shapes.push(createSvgElement("circle", { class: "fire", cx: x, cy: y, r: 4 }));
  }
  shapes.push(createSvgElement("text", { x, y: y - 22, "text-anchor": "middle" }, shortenId(incident.incident)));
  return createSvgElement("g", { "data-tone": incident.level }, ...shapes);
}

function createCameraShape({ position, direction }, view) {
  const [x, y] = view.project(position);
  const isVertical = Math.hypot(direction[0], direction[1]) < 0.2;
  if (isVertical) return createSvgElement("circle", { class: "camera", cx: x, cy: y, r: 4 });
  const transform = `translate(${x} ${y}) rotate(${(-Math.atan2(direction[1], direction[0]) * 180) / Math.PI})`;
  return createSvgElement("path", { class: "camera", d: "M9 0L-6 6L-3 0L-6 -6Z", transform });
}

function createShapes(status) {
  const incidents = status.incidents.filter((incident) => incident.bearing || incident.position);
  const cameras = status.cameras.filter((camera) => camera.position);
  const origins = incidents.map((incident) => incident.bearing_origin).filter(Boolean);
  const points = [...cameras.map((camera) => camera.position), ...incidents.map(getEndPoint), ...origins];
  if (!points.length) {
    return [createSvgElement("text", { class: "note", x: WIDTH / 2, y: HEIGHT / 2 }, "No pose: the map needs /tf and a calibration.")];
  }
  const view = fitView(points);
  return [
    ...createGrid(view),
    ...incidents.reverse().map((incident) => createIncidentShape(incident, view)), // the most urgent on top
    ...cameras.map((camera) => createCameraShape(camera, view)),
  ];
}

export function showMap(status) {
  setText(getElement("world-frame"), status.world_frame && `frame ${status.world_frame}, +x to the right`);
  patchChildren(getElement("map"), createShapes(status));
}
