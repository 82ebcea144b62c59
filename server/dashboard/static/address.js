// The page's address names the study that it shows, after the #.

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // a name with a % of its own
  }
}

// The study that the address names, or else why there is none. An address that names nothing gets
// the latest running study. The address then takes the id, which no later study can share.
export function addressedStudy(studies) {
  const wanted = decoded(location.hash.slice(1));
  const withId = studies.filter((study) => study.id === wanted);
  const matches = withId.length ? withId : studies.filter((study) => study.name === wanted);
  if (wanted && !matches.length) {
    return { title: "No such study", reason: `No study has the id or name "${wanted}". It may have been deleted.` };
  }
  if (matches.length > 1) {
    return { title: "Which study?", reason: `${matches.length} studies are called "${wanted}". Choose one from the list.` };
  }
  const study = matches[0] ?? studies.findLast((one) => one.status === "running") ?? studies.at(-1);
  if (study && location.search + location.hash !== `#${study.id}`) {
    history.replaceState(null, "", `/#${study.id}`);
  }
  return { study };
}
