// The history and action lists. They are reloaded when the status reports a new `history_revision`.

import { getJson } from "./api.js";
import { createElement, getElement, patchChildren, setText, updateKeyedChildren } from "./dom.js";
import { formatDateTime, formatDuration, formatTemperature, formatTime, joinFacts, shortenId } from "./format.js";

const RECENT_COUNT = 3;
const PAGE_SIZE = 24;
const ACTION_LABELS = { acknowledge: "Acknowledge", clear: "Clear", harmless: "Mark as harmless" };
const offsets = { history: 0, actions: 0 };

function createIncidentLink(id, attributes, ...children) {
  return createElement("a", { ...attributes, href: `#incident/${encodeURIComponent(id)}` }, ...children);
}

function describeDuration(entry) {
  if (entry.is_open) return "still open";
  return entry.ended_at !== null && `lasted ${formatDuration(entry.ended_at - entry.started_at)}`;
}

function updateTile(tile, entry) {
  const thumbnail = entry.snapshot_url
    ? createElement("img", { src: entry.snapshot_url, alt: "", loading: "lazy" })
    : createElement("small", { class: "placeholder" }, "No snapshot");
  const header = createElement(
    "div", { class: "tile-header" },
    createElement("b", { class: "badge" }, entry.peak_level), createElement("span", {}, formatTime(entry.started_at)),
  );
  const peak = entry.peak_c !== null && `peak ${formatTemperature(entry.peak_c)}`;
  const facts = joinFacts(shortenId(entry.incident), peak, describeDuration(entry), entry.clip_url && "clip");
  const text = createElement("div", { class: "tile-text" }, header, createElement("p", {}, entry.reason), createElement("small", {}, facts));
  tile.dataset.tone = entry.peak_level;
  patchChildren(tile.firstChild, [thumbnail, text]);
}

function showTiles(listId, entries) {
  const createTile = (entry) => createElement("li", {}, createIncidentLink(entry.incident, { class: "tile" }));
  updateKeyedChildren(getElement(listId), new Map(entries.map((entry) => [entry.incident, entry])), createTile, updateTile);
  getElement(`no-${listId}`).hidden = entries.length > 0;
}

export function describeAction(action) {
  return `${ACTION_LABELS[action.action] ?? action.action}${action.success ? "" : " failed"}`;
}

function createActionItem(action) {
  const target = action.incident === "all" ? "all" : createIncidentLink(action.incident, {}, shortenId(action.incident));
  return createElement(
    "li", { class: "panel" },
    createElement("small", {}, formatDateTime(action.time)),
    createElement("span", { class: action.success ? "" : "error" }, `${describeAction(action)} `, target),
    createElement("small", {}, action.message),
    createElement("small", { title: action.user_agent }, `from ${action.origin}`),
  );
}

function showPager(name, total) {
  const pager = getElement(`${name}-pager`);
  const end = Math.min(offsets[name] + PAGE_SIZE, total);
  pager.hidden = total <= PAGE_SIZE && !offsets[name];
  pager.firstChild.disabled = !offsets[name];
  pager.lastChild.disabled = end >= total;
  setText(getElement(`${name}-count`), total ? `${offsets[name] + 1} to ${end} of ${total}` : "");
}

/** Load and show the list that belongs to `view`. */
export async function loadList(view) {
  if (view === "live") return showTiles("recent", (await getJson(`history?limit=${RECENT_COUNT}`)).entries);
  const query = new URLSearchParams({ offset: offsets[view], limit: PAGE_SIZE });
  if (view === "history" && getElement("history-level").value) query.set("level", getElement("history-level").value);
  const { entries, total } = await getJson(`${view}?${query}`);
  if (view === "history") {
    showTiles("history", entries);
  } else {
    patchChildren(getElement("actions"), entries.map(createActionItem));
    getElement("no-actions").hidden = total > 0;
  }
  showPager(view, total);
}

/** Connect the filter and the pagers. `onChange` is called when the visible list must be reloaded. */
export function initializeLists(onChange) {
  const setOffset = (name, offset) => {
    offsets[name] = Math.max(offset, 0);
    scrollTo(0, 0);
    onChange();
  };
  getElement("history-level").onchange = () => setOffset("history", 0);
  for (const name of Object.keys(offsets)) {
    getElement(`${name}-pager`).firstChild.onclick = () => setOffset(name, offsets[name] - PAGE_SIZE);
    getElement(`${name}-pager`).lastChild.onclick = () => setOffset(name, offsets[name] + PAGE_SIZE);
  }
}
