// The client of the HTTP API. URLs are relative, so the console also works under a reverse proxy's path prefix.

const DEFAULT_TIMEOUT_MS = 25000;

/** Return the response for `path`. Throw an Error, with the HTTP `status` if there is one, unless it succeeded. */
export async function sendRequest(path, { method = "GET", body = {}, timeoutMs = DEFAULT_TIMEOUT_MS } = {}) {
  const options = method === "GET" ? {} : { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { method, signal: AbortSignal.timeout(timeoutMs), ...options }).catch(() => {
    throw new Error("The robot did not respond.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `HTTP status ${response.status}` }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const getJson = async (path, timeoutMs) => (await sendRequest(path, { timeoutMs })).json();
export const postJson = async (path, body) => (await sendRequest(path, { method: "POST", body })).json();
export const getIncidentPath = (id) => `incidents/${encodeURIComponent(id)}`;
