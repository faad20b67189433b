// The dialog that shows one history entry with its clip.

import { getIncidentPath, getJson } from "./api.js";
import { createElement, getElement, patchChildren, setText } from "./dom.js";
import { formatCoordinates, formatDateTime, formatPosition, formatTemperature, joinFacts, shortenId } from "./format.js";
import { describeAction } from "./history.js";

function createMedia(entry) {
  if (entry.clip_url) {
    const attributes = { src: entry.clip_url, controls: "", autoplay: "", loop: "", playsinline: "", "aria-label": "Clip of the alarm" };
    return Object.assign(createElement("video", attributes), { muted: true });
  }
  return entry.snapshot_url && createElement("img", { src: entry.snapshot_url, alt: "Snapshot of the incident" });
}

function listFacts(entry) {
  const endText = entry.is_open ? "Still open" : joinFacts(formatDateTime(entry.ended_at), entry.end_reason);
  return [
    ["Reason", entry.reason],
    ["Evidence", `${entry.evidence.join(" + ")}, seen by ${entry.sensor}`],
    ["Peak heat", formatTemperature(entry.peak_c)],
    ["Position", entry.position && `${formatPosition(entry.position)} in ${entry.world_frame}`],
    ["GPS", formatCoordinates(entry)],
    ["First seen", formatDateTime(entry.started_at)],
    ["Alarm", joinFacts(formatDateTime(entry.alarm_at), entry.clip_alarm_at_s !== null && `${entry.clip_alarm_at_s.toFixed(1)} s into the clip`)],
    ["Acknowledged", formatDateTime(entry.acknowledged_at)],
    ["Ended", endText],
    ["Merged into", entry.merged_into],
    ...entry.actions.map((action) => ["Action", joinFacts(formatDateTime(action.time), `${describeAction(action)} from ${action.origin}`)]),
    ["Id", createElement("code", {}, entry.incident)],
  ];
}

/** Load the entry of the incident `id`, and show it in the dialog. */
export async function showDetails(id) {
  const entry = await getJson(getIncidentPath(id));
  const downloads = [[entry.snapshot_url, "snapshot", "jpg"], [entry.clip_url, "clip", "mp4"]]
    .filter(([url]) => url)
    .map(([href, noun, suffix]) => createElement("a", { href, download: `${shortenId(id)}.${suffix}` }, `Download the ${noun}`));
  const facts = listFacts(entry).flatMap(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)]);
  setText(getElement("details-title"), `${entry.peak_level === "alarm" ? "Alarm" : "Warning"} ${shortenId(id)}`);
  patchChildren(getElement("details-media"), [createMedia(entry)].filter(Boolean));
  patchChildren(getElement("details-facts"), facts);
  patchChildren(getElement("details-downloads"), downloads);
  if (location.hash.startsWith("#incident/") && !getElement("details-dialog").open) getElement("details-dialog").showModal();
}

getElement("details-dialog").addEventListener("close", () => getElement("details-media").replaceChildren());
