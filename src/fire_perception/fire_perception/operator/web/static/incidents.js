// The cards of open incidents, and the acknowledge and clear actions.

import { getIncidentPath, postJson } from "./api.js";
import { getElement, setText, showToast, updateKeyedChildren } from "./dom.js";
import { formatCoordinates, formatDuration, formatPosition, formatTemperature, formatTime, joinFacts, shortenId } from "./format.js";
import { openHarmlessDialog } from "./harmless.js";

const LEVEL_RANKS = { watch: 1, warning: 2, alarm: 3 };
const OUT_OF_VIEW_AFTER_S = 2;

export const isNew = (incident) => incident.level !== "watch" && !incident.acknowledged;

/** Sort by urgency. Unlike the order in status, this one does not change as incidents enter and leave the view. */
export function sortIncidents(incidents) {
  return [...incidents].sort(
    (first, second) =>
      LEVEL_RANKS[second.level] - LEVEL_RANKS[first.level] ||
      isNew(second) - isNew(first) ||
      Math.round(second.started_at - first.started_at) ||
      first.incident.localeCompare(second.incident),
  );
}

async function sendAction(id, action, pastTense) {
  try {
    await postJson(`${getIncidentPath(id)}/${action}`);
    showToast(`${pastTense} ${shortenId(id)}.`);
    return true;
  } catch (error) {
    showToast(`Could not ${action} ${shortenId(id)}: ${error.message}`, { isError: true });
    return false;
  }
}

/** Acknowledge by id rather than with `all`, so that an incident which is not yet displayed stays new. */
export async function acknowledgeIncidents(ids) {
  for (const id of ids) if (!(await sendAction(id, "acknowledge", "Acknowledged"))) return;
}

function confirmClear(id, reason) {
  const dialog = getElement("clear-dialog");
  setText(getElement("clear-title"), `Clear incident ${shortenId(id)}?`);
  setText(getElement("clear-reason"), reason);
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "confirm" && sendAction(id, "clear", "Cleared");
  dialog.showModal();
}

function createCard({ incident: id }) {
  const card = getElement("incident-template").content.firstElementChild.cloneNode(true);
  const getButton = (action) => card.querySelector(`[data-action=${action}]`);
  getButton("acknowledge").onclick = () => card.classList.contains("new") && acknowledgeIncidents([id]);
  getButton("clear").onclick = () => confirmClear(id, card.querySelector(".reason").textContent);
  getButton("harmless").onclick = () => openHarmlessDialog(id);
  card.setAttribute("aria-label", `Incident ${shortenId(id)}`);
  card.querySelector("code").title = id;
  return card;
}

function formatBearing(incident, worldFrame) {
  if (incident.bearing_deg === null) return "";
  const worldText = `${Math.round(incident.bearing_deg) % 360}° counterclockwise from ${worldFrame} +x`;
  if (incident.camera_angle_deg === null) return worldText;
  const angle = Math.round(incident.camera_angle_deg);
  const cameraText = angle ? `${Math.abs(angle)}° ${angle > 0 ? "left" : "right"} of the camera` : "Straight ahead of the camera";
  return `${cameraText}\n${worldText}`;
}

function formatFields(incident, status) {
  const unseenSeconds = status.time - incident.last_seen_at;
  const unknownPosition = incident.bearing ? "Range not known yet" : "Not known";
  const acknowledgedFlag = incident.acknowledged ? "Acknowledged" : "";
  return {
    level: incident.level,
    flag: isNew(incident) ? "New" : acknowledgedFlag,
    id: shortenId(incident.incident),
    reason: incident.reason,
    evidence: `${incident.evidence.join(" + ")}, seen by ${incident.sensor}`,
    heat: incident.peak_c === null ? "" : joinFacts(formatTemperature(incident.peak_c), `peak ${formatTemperature(incident.max_peak_c)}`),
    since: joinFacts(
      formatTime(incident.started_at),
      formatDuration(status.time - incident.started_at),
      unseenSeconds > OUT_OF_VIEW_AFTER_S && `last seen ${formatDuration(unseenSeconds)} ago`,
    ),
    position: incident.position
      ? `${formatPosition(incident.position)}, within ${Math.max(incident.error_m, 0.1).toFixed(1)} m`
      : unknownPosition,
    gps: formatCoordinates(incident),
    bearing: formatBearing(incident, status.world_frame),
  };
}

function updateCard(card, incident, status) {
  card.dataset.tone = incident.level;
  card.classList.toggle("new", isNew(incident));
  for (const [name, text] of Object.entries(formatFields(incident, status))) setText(card.querySelector(`[data-field=${name}]`), text);
  const button = card.querySelector("[data-action=acknowledge]");
  setText(button, incident.acknowledged ? "Acknowledged" : "Acknowledge");
  button.classList.toggle("primary", isNew(incident));
  button.setAttribute("aria-disabled", !isNew(incident)); // `disabled` would drop the keyboard focus
}

export function showIncidents(status) {
  const incidents = new Map(sortIncidents(status.incidents).map((incident) => [incident.incident, incident]));
  updateKeyedChildren(getElement("incidents"), incidents, createCard, (card, incident) => updateCard(card, incident, status));
  getElement("no-incidents").hidden = incidents.size > 0;
}
