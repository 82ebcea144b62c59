// Requests to the coordinator. A frozen coordinator or a stalled tunnel gives no error of its own.

import { api } from "./session.js";

export const NO_ANSWER =
  "The coordinator doesn't answer, so what you see may be out of date. This page carries on when it is back.";

let open = new AbortController();

// Ends every open request, since one on a dead connection would wait for ever.
export function abortRequests() {
  open.abort();
  open = new AbortController();
}

// The answer's body, as "json", "text" or "blob".
export async function request(path, { method = "GET", as = "json", timeout, noAnswer = NO_ANSWER } = {}) {
  const signal = timeout ? AbortSignal.any([open.signal, AbortSignal.timeout(timeout)]) : open.signal;
  const fail = () => {
    throw new Error(noAnswer);
  };
  const response = await fetch(api(path), { method, signal }).catch(fail);
  if (!response.headers.has("Cladon-Protocol")) fail(); // a proxy's own error page
  if (response.status === 401) {
    throw new Error("This browser is signed out. For a new link, run: cladon dashboard");
  }
  if (response.ok) return response[as]().catch(fail);
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The coordinator answered with status ${response.status}. Its log has the details.`);
}
