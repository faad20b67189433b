// Audible signals, synthesized with Web Audio. Browsers block audio until the first click or key press on the page.

import { getElement, setText } from "./dom.js";

// Each tone is [start in seconds, duration in seconds, frequency in Hz].
const SIGNALS = {
  alarm: { repeatMs: 2500, waveform: "square", tones: [[0, 0.3, 960], [0.5, 0.3, 960], [1, 0.3, 960]] },
  warning: { repeatMs: 15000, waveform: "triangle", tones: [[0, 0.2, 660], [0.22, 0.35, 880]] },
  fault: { repeatMs: 30000, waveform: "triangle", tones: [[0, 0.3, 440], [0.35, 0.5, 294]] },
  acknowledged: { repeatMs: 60000, waveform: "sine", tones: [[0, 0.15, 520]] },
};
const VOLUME = 0.2;
const BUTTON_LABELS = { on: "Sound on", muted: "Muted", blocked: "Enable sound" };

const context = new AudioContext();
const button = getElement("sound");
let isMuted = false; // not stored, so that a reload never leaves the next operator muted
let lastSignal = { name: "", time: 0 };

function playSignal({ waveform, tones }) {
  for (const [offset, duration, frequency] of tones) {
    const start = context.currentTime + offset;
    const oscillator = new OscillatorNode(context, { type: waveform, frequency });
    const envelope = new GainNode(context, { gain: VOLUME });
    envelope.gain.setTargetAtTime(0, start + duration - 0.04, 0.01);
    oscillator.connect(envelope).connect(context.destination);
    oscillator.start(start);
    oscillator.stop(start + duration);
  }
}

function getSoundState() {
  if (isMuted) return "muted";
  return context.state === "running" ? "on" : "blocked";
}

/** Play the signal `name` if it differs from the previous one or its repeat is due. An empty name is silence. */
export function updateSound(name) {
  const state = getSoundState();
  button.dataset.state = state;
  setText(button, BUTTON_LABELS[state]);
  if (!name || state !== "on") {
    lastSignal = { name: "", time: 0 };
  } else if (name !== lastSignal.name || Date.now() - lastSignal.time >= SIGNALS[name].repeatMs) {
    lastSignal = { name, time: Date.now() };
    playSignal(SIGNALS[name]);
  }
}

button.onclick = () => {
  isMuted = button.dataset.state === "on";
};
for (const eventName of ["click", "keyup"]) document.addEventListener(eventName, () => context.resume());
