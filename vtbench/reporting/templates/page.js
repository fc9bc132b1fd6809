// Reads the data, and shows the view that the address names: #overview, #d1, #d1-s2, or #d1-s2-f3 for a failure.

function readFailure(dataset, object, [tracker, span, names, lost, beginning, good, heldAgain, prompt, episode]) {
  return { tracker: dataset.trackers[tracker], object, span, names, lost, beginning, good, heldAgain, prompt, episode };
}

function readDataset(script, place) {
  const dataset = { ...JSON.parse(script.textContent), address: `d${place + 1}` };
  dataset.trackers.forEach((tracker, index) => {
    tracker.index = index;
    tracker.sharesColour = dataset.trackers.some((other) => other !== tracker && other.colour === tracker.colour);
  });
  for (const scene of dataset.scenes ?? []) scene.whole = wholeFrame(dataset, scene);
  dataset.sequences.forEach((sequence, index) => {
    sequence.address = `${dataset.address}-s${index + 1}`;
    sequence.objects = Object.values(sequence.objects);
    for (const object of sequence.objects) object.failures = object.failures.map((values) => readFailure(dataset, object, values));
    sequence.failures = sequence.objects.flatMap((object) => object.failures);
    sequence.failures.forEach((failure, number) => (failure.address = `${sequence.address}-f${number + 1}`));
  });
  return dataset;
}

const datasets = [...document.querySelectorAll("script.dataset")].map(readDataset);

function route() {
  const address = location.hash.slice(1) || document.body.dataset.start;
  const [, d, s, f] = /^d(\d+)(?:-s(\d+)(?:-f(\d+))?)?$/.exec(address) ?? [];
  const dataset = datasets[d - 1];
  const sequence = dataset?.sequences[s - 1];
  const failure = sequence?.failures[f - 1];
  const section = document.getElementById(sequence ? "detail" : (dataset?.address ?? "overview")) ?? document.getElementById("d1");
  document.onkeydown = null;
  if (sequence) {
    fill(section, failure ? failureView(dataset, sequence, failure) : sequenceView(dataset, sequence));
  } else {
    if (dataset) drawMap(dataset, section.querySelector(".map"));
    drawHighlights(dataset ? [dataset] : datasets, section.querySelector(".highlights"));
  }
  for (const other of document.querySelectorAll("main > section")) other.hidden = other !== section;
  for (const tab of document.querySelectorAll("#tabs a")) {
    if (tab.hash === `#${dataset?.address ?? "overview"}`) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
  scrollTo(0, 0);
}

addEventListener("hashchange", route);
route();
