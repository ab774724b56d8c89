// The browser's side of loopback.py: authenticated requests and event streams.

// Move the token out of the address bar, where a bystander could read it. It survives a reload.
if (location.hash) {
  sessionStorage.setItem("token", location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}
addEventListener("hashchange", () => location.reload());

/** A response whose HTTP `status` is not a success. `message` is its body. */
export class RefusedError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Call `fetch` with the token. Throw a RefusedError unless the response is a success. */
export async function call(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...options.headers, Authorization: `Bearer ${token}` };
  const response = await fetch(path, { ...options, headers });
  if (!response.ok) throw new RefusedError(response.status, await response.text());
  return response;
}

/** Yield the JSON object on each line of `response`, as it arrives. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let incompleteLine = "";
  try {
    while (true) {
      const chunk = await reader.read();
      if (chunk.done) return;
      const lines = (incompleteLine + chunk.value).split("\n");
      incompleteLine = lines.pop();
      for (const line of lines) yield JSON.parse(line);
    }
  } finally {
    reader.cancel().catch(() => {}); // The promise rejects if the stream has failed.
  }
}
