// Camera images and the health list. Each image is requested after the previous one arrived, so a slow link sees fewer.

import { sendRequest } from "./api.js";
import { createElement, getElement, patchChildren, setText, updateKeyedChildren } from "./dom.js";
import { joinFacts } from "./format.js";

const IMAGE_TIMEOUT_MS = 8000;
const STALE_AFTER_MS = 2500;
const RETRY_DELAY_MS = 500;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const requestTimes = new WeakMap(); // figure -> when its displayed image was requested
let imageRateHz = 1;

async function loadImage(figure, name) {
  const requestTime = Date.now();
  const response = await sendRequest(`cameras/${name}.jpg`, { timeoutMs: IMAGE_TIMEOUT_MS });
  const image = figure.querySelector("img");
  const previousUrl = image.src;
  image.src = URL.createObjectURL(await response.blob());
  URL.revokeObjectURL(previousUrl);
  await image.decode();
  figure.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  requestTimes.set(figure, requestTime);
}

async function streamImages(figure, name) {
  await sleep(0); // the caller attaches `figure` first
  while (figure.isConnected) {
    const period = sleep(1000 / imageRateHz);
    if (!document.hidden && figure.offsetParent) await loadImage(figure, name).catch(() => sleep(RETRY_DELAY_MS));
    await period;
  }
}

function createFigure({ name }) {
  const button = createElement("button", { type: "button", title: "Enlarge" }, createElement("img", { alt: `Live image of ${name}` }));
  const figure = createElement("figure", {}, button, createElement("figcaption"));
  button.onclick = () => button.setAttribute("aria-pressed", figure.classList.toggle("enlarged"));
  requestTimes.set(figure, 0);
  streamImages(figure, name);
  return figure;
}

function updateFigure(figure, camera) {
  const isStale = Date.now() - requestTimes.get(figure) > STALE_AFTER_MS;
  const fault = camera.state !== "ok" && `${camera.state}: ${camera.detail}`;
  figure.classList.toggle("stale", isStale);
  figure.classList.toggle("faulty", camera.state !== "ok");
  figure.dataset.tone = isStale ? "blind" : camera.state;
  setText(figure.querySelector("figcaption"), joinFacts(camera.name, isStale && "not live", fault));
}

function createSensorItem(sensor) {
  const rate = sensor.camera && `${Math.round(sensor.rate_hz)} Hz`;
  const facts = joinFacts(sensor.state, rate, sensor.backend, sensor.dropped && `${sensor.dropped} dropped`);
  const children = [createElement("b", {}, sensor.name), createElement("small", {}, facts), createElement("p", {}, sensor.detail)];
  return createElement("li", { "data-tone": sensor.state }, ...children);
}

export function showCameras(status) {
  imageRateHz = status.image_rate_hz;
  updateKeyedChildren(getElement("cameras"), new Map(status.cameras.map((camera) => [camera.name, camera])), createFigure, updateFigure);
  patchChildren(getElement("sensors"), status.sensors.map(createSensorItem));
  setText(getElement("detail"), status.detail);
}
