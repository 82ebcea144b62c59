// Signing in leaves a key after the #. The API asks for it beside the cookie.

if (location.hash.startsWith("#key=")) {
  localStorage.setItem("cladon", location.hash.slice("#key=".length));
  history.replaceState(null, "", "/");
}

export const api = (path) =>
  `/api/${path}?${new URLSearchParams({ key: localStorage.getItem("cladon") })}`;
