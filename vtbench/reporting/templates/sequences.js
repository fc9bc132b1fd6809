// A dataset's map of sequences, and the view of one sequence.

// From the worst score to the best. It only gets lighter, and so reads the same with colour blindness.
const HEAT = [[140, 45, 4], [217, 95, 14], [254, 178, 96], [254, 227, 180], [255, 252, 240]];
const CARDS = 6;

function heat(share) {
  const position = share * (HEAT.length - 1);
  const low = Math.min(Math.floor(position), HEAT.length - 2);
  const colour = HEAT[low].map((value, channel) => Math.round(value + (position - low) * (HEAT[low + 1][channel] - value)));
  return `background:rgb(${colour});color:${share < 0.2 ? "#fff" : "#000"}`;
}

const shownTrackers = (dataset) => dataset.trackers.filter((tracker) => tracker.on);
const frameRange = (failure) => failure.names.join(" to ");
const beginning = (dataset, failure) => html("span", { class: `kind kind-${failure.beginning}` }, dataset.beginnings[failure.beginning]);
const explainCommand = (dataset, sequence, tracker) => {
  const which = datasets.length > 1 ? ` --dataset ${dataset.pattern}` : "";
  return html("code", {}, `vtbench explain RUN${which} --tracker ${dataset.patterns[tracker.index]} --sequence ${sequence.pattern}`);
};

function hasPicture(dataset, { episode }) {
  return Boolean(episode) && dataset.scenes[episode.scene].frames[episode.steps[episode.first]].picture !== null;
}

function drawMap(dataset, holder) {
  if (!dataset.sequences.length) return;
  // The colours span 0 to 1, or more for a metric that leaves that range, such as an error in pixels.
  const scores = dataset.sequences.flatMap((sequence) => sequence.scores);
  const [lowest, highest] = [scores.reduce((a, b) => Math.min(a, b), 0), scores.reduce((a, b) => Math.max(a, b), 1)];
  const hasSubsets = new Set(dataset.sequences.map((sequence) => sequence.subset)).size > 1;
  const scoreCell = (sequence, { index }) => {
    const score = sequence.scores[index];
    if (score === null) return numberCell(null, "no result");
    const share = (score - lowest) / (highest - lowest);
    const text = (sequence.partial.includes(index) ? "partial " : "") + score.toFixed(3);
    return numberCell(score, text, heat(dataset.lowerIsBetter ? 1 - share : share));
  };
  const body = html("div");
  const redraw = () => {
    const trackers = shownTrackers(dataset);
    const rows = dataset.sequences.map((sequence) => {
      const linked = sequence.objects.length > 0;
      const name = linked ? html("a", { href: `#${sequence.address}` }, sequence.name) : sequence.name;
      const lasting = sequence.objects.flatMap((object) => trackers.map(({ index }) => object.losses[index]?.at(-1) ?? 0));
      const total = lasting.reduce((a, b) => a + b, 0);
      const cells = [html("td", {}, name), hasSubsets && html("td", {}, sequence.subset)];
      cells.push(trackers.map((tracker) => scoreCell(sequence, tracker)), dataset.scenes && numberCell(total, count(total)));
      return linked ? linkedRow(sequence.address, cells) : html("tr", {}, cells);
    });
    const names = hasSubsets ? ["sequence", "subset"] : ["sequence"];
    const head = [...names, ...trackers.map((tracker) => tracker.name), ...(dataset.scenes ? ["lasting failures"] : [])];
    fill(body, table("heat", head, names.length, rows));
  };
  fill(holder, html("h2", {}, `${dataset.metric} by sequence`), toggles(dataset, redraw).node, body);
  redraw();
}

// The first lost frames of the failures that the report has put first, among those with pictures.
function drawHighlights(chosen, holder) {
  const pictured = chosen.flatMap((dataset) =>
    dataset.sequences.flatMap((sequence) =>
      sequence.failures.filter((failure) => hasPicture(dataset, failure)).map((failure) => ({ dataset, sequence, failure })),
    ),
  );
  pictured.sort((a, b) => a.failure.episode.rank - b.failure.episode.rank);
  // Each next card is of a sequence, and then of a tracker, that has the fewest so far.
  const picked = [];
  const repeats = (item) =>
    CARDS * picked.filter(({ sequence }) => sequence === item.sequence).length +
    picked.filter(({ failure }) => failure.tracker.name === item.failure.tracker.name).length;
  while (picked.length < CARDS && pictured.length) {
    const next = pictured.reduce((best, item) => (repeats(item) < repeats(best) ? item : best));
    picked.push(...pictured.splice(pictured.indexOf(next), 1));
  }
  const cards = picked.map(({ dataset, sequence, failure }) => {
    const scene = dataset.scenes[failure.episode.scene];
    const frame = scene.frames[failure.episode.steps[failure.episode.first]];
    const { mark } = answerOn(frame, failure.tracker);
    const picture = drawFrame(dataset, scene, frame, around(scene, [frame.truth, mark.box], 2.5), [mark]);
    const lines = [html("b", {}, failure.tracker.name), `${sequence.name}, ${count(failure.lost)} lost`, beginning(dataset, failure)];
    const caption = html("figcaption", {}, lines.map((line) => html("div", {}, line)));
    return html("a", { href: `#${failure.address}` }, html("figure", {}, picture, caption));
  });
  const heading = html("h2", {}, "Why it failed ", html("small", {}, "The first frames of some lasting failures. The truth is white."));
  fill(holder, cards.length > 0 && [heading, html("div", { class: "panels cards" }, cards)]);
}

// Overlap frame by frame, and under it a lane for each tracker with its lasting failures.
function timeline(dataset, object, trackers) {
  const ends = Object.values(object.curves).map(([axis]) => dataset.axes[axis].at(-1));
  const last = object.failures.reduce((most, failure) => Math.max(most, ...failure.span), Math.max(1, ...ends));
  const lines = trackers.map((tracker) => {
    const [axis, code] = object.curves[tracker.index];
    const levels = atob(code);
    const points = dataset.axes[axis].map((x, index) => `${x},${255 - levels.charCodeAt(index)}`);
    // A line needs two points, and one of no length is drawn only with round ends.
    const dot = points.length === 1 ? { points: `${points[0]} ${points[0]}`, "stroke-linecap": "round" } : {};
    return svg("polyline", { points: points.join(" "), ...stroke(tracker), ...dot }, svg("title", {}, tracker.name));
  });
  const chart = { class: "chart", viewBox: `0 0 ${last} 255`, preserveAspectRatio: "none", role: "img", "aria-label": "overlap by frame" };
  const bar = (failure) => {
    const [from, to] = [Math.min(...failure.span), Math.max(...failure.span)];
    const title = `frames ${frameRange(failure)}: ${dataset.beginnings[failure.beginning]}`;
    const style = `left:${(100 * from) / last}%;width:${(100 * (to - from)) / last}%`;
    return html("a", { class: `kind-${failure.beginning}`, href: `#${failure.address}`, title, "aria-label": title, style });
  };
  const spans = (...texts) => texts.map((text) => html("span", {}, text));
  return html(
    "div",
    { class: "timeline" },
    html("div", { class: "levels" }, spans("overlap 1", LOST_BELOW, "0")),
    svg("svg", chart, svg("path", { class: "rule", d: `M0 ${255 * (1 - LOST_BELOW)}H${last}` }), lines),
    html("div"),
    html("div", { class: "ticks" }, spans("0", dataset.axis, count(last))),
    trackers.map((tracker) => [
      html("div", {}, swatch(tracker), tracker.name),
      html("div", { class: "lane" }, object.failures.filter((failure) => failure.tracker === tracker).map(bar)),
    ]),
  );
}

function failureTable(dataset, failures) {
  if (!failures.length) return html("p", { class: "note" }, "No lasting failure is listed for the trackers that are on.");
  const withCandidates = failures.some((failure) => failure.good !== null);
  const rows = failures.map((failure) => {
    const start = failure.prompt === null ? "" : `, prompted on ${failure.prompt}`;
    const shows = hasPicture(dataset, failure) ? "pictures" : failure.episode ? "boxes" : "-";
    return linkedRow(failure.address, [
      html("td", {}, swatch(failure.tracker), failure.tracker.name),
      html("td", {}, html("a", { href: `#${failure.address}` }, frameRange(failure)), start),
      html("td", {}, beginning(dataset, failure)),
      html("td", {}, failure.heldAgain ?? "never"),
      html("td", {}, shows),
      numberCell(failure.lost, count(failure.lost)),
      withCandidates && numberCell(failure.good, failure.good === null ? "-" : count(failure.good)),
    ]);
  });
  const head = ["tracker", "frames", "how it began", "held again", "shown with", "lost", ...(withCandidates ? ["good candidate"] : [])];
  return table("lasting", head, 5, rows);
}

function lossTable(object, trackers) {
  const causes = ["frames", "reported absent", "wrong object", "loose box", "reported present"];
  const head = [...causes, "good candidate", "none good", "chosen was good", "lasting failures"];
  // A count of -1 stands for a tracker without candidates. The rare column is shown only where it has frames.
  const least = (column) => (head[column] === "chosen was good" ? 1 : 0);
  const columns = [...head.keys()].filter((column) => trackers.some(({ index }) => object.losses[index][column] >= least(column)));
  const rows = trackers.map((tracker) => {
    const counts = columns.map((column) => object.losses[tracker.index][column]);
    const cells = counts.map((value) => (value < 0 ? numberCell(null, "-") : numberCell(value, count(value))));
    return html("tr", {}, html("td", {}, swatch(tracker), tracker.name), cells);
  });
  return table("lost-frames", ["tracker", ...columns.map((column) => head[column])], 1, rows);
}

function sequenceView(dataset, sequence) {
  const body = html("div");
  const objectView = (object) => {
    const trackers = shownTrackers(dataset).filter((tracker) => tracker.index in object.curves);
    const failures = object.failures.filter((failure) => failure.tracker.on);
    const others = object.failures.filter((failure) => !failure.tracker.on);
    const summary = html("summary", {}, `${count(others.length)} of trackers that are off`);
    const unlisted = trackers.find((tracker) => object.losses[tracker.index].at(-1) > failures.filter((item) => item.tracker === tracker).length);
    return html(
      "article",
      {},
      sequence.objects.length > 1 && html("h1", {}, object.title),
      timeline(dataset, object, trackers),
      html("h2", {}, "Lasting failures"),
      failureTable(dataset, failures),
      others.length > 0 && html("details", { open: !failures.length }, summary, failureTable(dataset, others)),
      unlisted && html("p", { class: "note" }, "Not all are on this page. For the others: ", explainCommand(dataset, sequence, unlisted)),
      html("h2", {}, "Lost frames"),
      lossTable(object, trackers),
    );
  };
  const redraw = () => fill(body, sequence.objects.map(objectView));
  redraw();
  const { node, outputs } = toggles(dataset, redraw);
  sequence.scores.forEach((score, index) => (outputs[index].value = score === null ? "no result" : score.toFixed(3)));
  return [trail([dataset.address, dataset.title]), html("h1", {}, sequence.name), node, body];
}

const trail = (...links) => html("p", { class: "trail" }, links.map(([address, text]) => [html("a", { href: `#${address}` }, text), " \u203a "]));
