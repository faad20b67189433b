// The status banner. It always states sensor health, and shows an all-clear only if the state is `ok`.

import { getElement, setText } from "./dom.js";
import { formatCount, formatDuration, shortenId } from "./format.js";
import { isNew, sortIncidents } from "./incidents.js";

function renderBanner({ tone, headline, summary, health = "", healthTone = "ok", isUrgent = false, newCount = 0 }) {
  const banner = getElement("banner");
  banner.dataset.tone = tone;
  banner.classList.toggle("urgent", isUrgent);
  document.title = `${headline} · Fire console`;
  setText(getElement("headline"), headline);
  setText(getElement("summary"), summary);
  setText(getElement("health"), health);
  getElement("health").dataset.tone = healthTone;
  getElement("acknowledge-new").hidden = !newCount;
  setText(getElement("acknowledge-new"), newCount > 1 ? `Acknowledge ${newCount}` : "Acknowledge");
}

function describeHealth(status) {
  if (status.state === "ok") return "All sensors are working.";
  if (!status.sensors.length) return status.detail;
  const cameraFaults = status.cameras.filter((camera) => camera.state !== "ok").map((camera) => `${camera.name} is ${camera.state}`);
  const nodeFaults = status.sensors
    .filter((sensor) => sensor.state !== "ok" && !sensor.camera)
    .map((sensor) => `${sensor.name}: ${sensor.detail}`);
  return [...cameraFaults, ...nodeFaults].join("; ") || status.detail;
}

function describeIncidents(status) {
  const incidents = sortIncidents(status.incidents).filter((incident) => incident.level === status.level);
  const newCount = incidents.filter(isNew).length;
  const acknowledgedCount = incidents.length - newCount;
  let headline = formatCount(incidents.length, `acknowledged ${status.level}`);
  if (newCount) headline = formatCount(newCount, `new ${status.level}`) + (acknowledgedCount ? `, ${acknowledgedCount} acknowledged` : "");
  const prefix = incidents.length > 1 ? `${shortenId(incidents[0].incident)}: ` : "";
  return { tone: status.level, headline, summary: prefix + (incidents[0]?.reason ?? ""), isUrgent: newCount > 0 };
}

export function showStatus(status) {
  const common = { health: describeHealth(status), healthTone: status.state, newCount: status.incidents.filter(isNew).length };
  const watchSummary = status.incidents.length ? `Watching ${status.incidents.length}: ${status.incidents[0].reason}` : "";
  if (status.level === "alarm" || status.level === "warning") {
    if (status.state === "blind") common.health = `Blind, so a new fire would not be seen: ${common.health}`;
    renderBanner({ ...common, ...describeIncidents(status) });
  } else if (status.state === "ok") {
    renderBanner({ ...common, tone: "ok", headline: watchSummary ? "No alarm" : "No fire seen", summary: watchSummary });
  } else if (status.state === "blind") {
    renderBanner({ ...common, tone: "blind", headline: "Blind", summary: "A fire would not be seen.", isUrgent: true });
  } else {
    renderBanner({ ...common, tone: "degraded", headline: "Degraded", summary: `No alarm, but there is a fault. ${watchSummary}` });
  }
}

export function showDisconnected(lastStatus, elapsedSeconds) {
  const lastLevel = lastStatus?.incidents.length ? ` Last known: ${lastStatus.level.toUpperCase()}.` : "";
  const summary = `No response from the robot for ${formatDuration(elapsedSeconds)}, so a fire would not show here.${lastLevel}`;
  renderBanner({ tone: "blind", headline: "No connection", summary, isUrgent: true });
}

export function showSignedOut() {
  renderBanner({ tone: "blind", headline: "Signed out", summary: "A fire would not show here until you sign in." });
}
