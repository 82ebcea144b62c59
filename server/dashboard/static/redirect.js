// Takes a signed-in browser from the signed-out page to the dashboard, with the same study or key.
// A new query makes the browser load the page, where it would otherwise only move to the #.

location.replace(`/?${Date.now()}${location.hash}`);
