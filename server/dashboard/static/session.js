// Signing in leaves a key after the #. The API asks for it beside the cookie.

export const api = (path, key = localStorage.getItem("cladon")) =>
  `/api/${path}?${new URLSearchParams({ key })}`;

if (location.hash.startsWith("#key=")) {
  const key = location.hash.slice("#key=".length);
  history.replaceState(null, "", "/");
  // A link with a wrong key must not sign this browser out.
  const answer = await fetch(api("workers", key), { signal: AbortSignal.timeout(3000) }).catch(() => null);
  if (answer?.status !== 401) localStorage.setItem("cladon", key);
}
