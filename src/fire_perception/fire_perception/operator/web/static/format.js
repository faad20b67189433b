// Text formatting of API values.

const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export const shortenId = (id) => id.slice(0, 8);
export const joinFacts = (...facts) => facts.filter(Boolean).join(" · ");
export const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const formatTemperature = (celsius) => (celsius === null ? "" : `${Math.round(celsius)} °C`);
export const formatDateTime = (unixSeconds) => (unixSeconds === null ? "" : DATE_TIME_FORMAT.format(unixSeconds * 1000));

/** Format `unixSeconds` in the browser's time zone, with the date unless it is today. */
export function formatTime(unixSeconds) {
  const date = new Date(unixSeconds * 1000);
  return (date.toDateString() === new Date().toDateString() ? TIME_FORMAT : DATE_TIME_FORMAT).format(date);
}

export function formatDuration(seconds) {
  if (seconds < 120) return `${Math.max(Math.round(seconds), 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function formatPosition(position) {
  return position ? `(${position.map((value) => value.toFixed(1).replace("-0.0", "0.0")).join(", ")}) m` : "";
}

export function formatCoordinates({ latitude, longitude }) {
  return latitude === null ? "" : `${latitude.toFixed(6)}, ${longitude.toFixed(6)}`;
}
