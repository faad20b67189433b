// The entry point: polls the status, handles sign-in, and routes between the views.

import { getJson, postJson, sendRequest } from "./api.js";
import { showDisconnected, showSignedOut, showStatus } from "./banner.js";
import { showCameras } from "./cameras.js";
import { showDetails } from "./details.js";
import { getElement, setText, showToast } from "./dom.js";
import { initializeLists, loadList } from "./history.js";
import { acknowledgeIncidents, isNew, showIncidents } from "./incidents.js";
import { showMap } from "./map.js";
import { updateSound } from "./sound.js";

const DISCONNECTED_AFTER_MS = 1500;
const STATUS_TIMEOUT_MS = 3000;
const VIEWS = ["live", "history", "actions"];

let status = null;
let statusTime = Date.now();
let isPolling = false;
let isSignedOut = false;
let currentView = "live";
let loadedRevision = null;
let isLoadingHistory = false;

const isDisconnected = () => Date.now() - statusTime > DISCONNECTED_AFTER_MS;
const getRoutedIncident = () => location.hash.startsWith("#incident/") && decodeURIComponent(location.hash.slice("#incident/".length));

function selectSignal() {
  if (isSignedOut) return status ? "fault" : "";
  const newLevels = status?.incidents.filter(isNew).map((incident) => incident.level) ?? [];
  if (newLevels.includes("alarm")) return "alarm";
  if (isDisconnected() || status?.state === "blind") return "fault";
  if (newLevels.length) return "warning";
  return status?.level === "alarm" ? "acknowledged" : "";
}

function renderConnection() {
  document.body.classList.toggle("signed-out", isSignedOut);
  document.body.classList.toggle("disconnected", !status || isDisconnected());
  getElement("sign-in").hidden = !isSignedOut;
  getElement("sign-out").hidden = isSignedOut || !status?.requires_token;
  if (isSignedOut) showSignedOut();
  else if (isDisconnected()) showDisconnected(status, (Date.now() - statusTime) / 1000);
  updateSound(selectSignal());
}

async function refreshHistory() {
  if (isLoadingHistory || loadedRevision === status.history_revision) return;
  [isLoadingHistory, loadedRevision] = [true, status.history_revision];
  try {
    await loadList(currentView);
    if (getRoutedIncident()) await showDetails(getRoutedIncident());
  } catch (error) {
    if (error.status === 404) {
      showToast(error.message, { isError: true });
      location.replace(`#${currentView}`);
    }
    if (!error.status) loadedRevision = null; // a network error is retried
  } finally {
    isLoadingHistory = false;
  }
}

/** A modal dialog covers the banner, so close it when an alarm becomes new. */
function closeDialogsOnNewAlarm(previousStatus) {
  const listNewAlarms = ({ incidents }) =>
    incidents.filter((incident) => incident.level === "alarm" && isNew(incident)).map((incident) => incident.incident);
  const previousIds = listNewAlarms(previousStatus);
  if (listNewAlarms(status).every((id) => previousIds.includes(id))) return;
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
}

async function pollStatus() {
  if (isPolling) return;
  isPolling = true;
  const previousStatus = status;
  try {
    status = await getJson("status", STATUS_TIMEOUT_MS);
  } catch (error) {
    isSignedOut = error.status === 401;
    return;
  } finally {
    isPolling = false;
  }
  isSignedOut = false;
  setText(getElement("robot"), status.namespace === "/" ? "Fire console" : status.namespace);
  for (const show of [showStatus, showIncidents, showCameras, showMap]) show(status);
  statusTime = Date.now(); // after rendering, so that a rendering error reads as a lost connection
  if (previousStatus) closeDialogsOnNewAlarm(previousStatus);
  renderConnection();
  refreshHistory();
}

function reloadHistory() {
  loadedRevision = null;
  if (status) refreshHistory();
}

function applyRoute() {
  if (!getRoutedIncident()) {
    currentView = VIEWS.find((view) => location.hash === `#${view}`) ?? "live";
    getElement("details-dialog").close();
  }
  for (const view of VIEWS) {
    getElement(`${view}-view`).hidden = view !== currentView;
    document.querySelector(`nav [href="#${view}"]`).ariaCurrent = view === currentView ? "page" : null;
  }
  reloadHistory();
}

getElement("sign-in").onsubmit = async (event) => {
  event.preventDefault();
  const errorText = event.target.querySelector(".error");
  try {
    await postJson("session", { token: getElement("token").value.trim() });
    event.target.reset();
    setText(errorText, "");
  } catch (error) {
    setText(errorText, error.message);
  }
};
getElement("sign-out").onclick = () =>
  sendRequest("session", { method: "DELETE" }).then(() => location.reload(), (error) => showToast(error.message, { isError: true }));
getElement("acknowledge-new").onclick = () => acknowledgeIncidents(status.incidents.filter(isNew).map((incident) => incident.incident));
getElement("details-dialog").addEventListener("close", () => getRoutedIncident() && location.replace(`#${currentView}`));
addEventListener("hashchange", applyRoute);
// A phone that wakes shows what it last drew, and a link that drops raises no error, so the age is checked on each tick.
document.addEventListener("visibilitychange", renderConnection);
new Worker("ticker.js").onmessage = () => {
  renderConnection();
  pollStatus();
};
initializeLists(reloadHistory);
applyRoute();
pollStatus();
