// The view of one lasting failure: its frames step by step, the candidates, and the remembered frames.

const GOOD = "#2fd08a";
const BAD = "#ff7a45";
const SCREEN_ASPECT = 4 / 3;
// An object under this share of the frame's side is magnified at first.
const SMALL = 0.08;

const panel = (picture, caption, name) => html("figure", { class: name }, picture, html("figcaption", {}, caption));

function candidatePanels(dataset, scene, frame, choice) {
  const all = [frame.truth, ...choice.candidates.map((candidate) => candidate.box)];
  // One window for all is easier to compare, unless one of them lies so far off that the truth would be a speck.
  const farApart = frame.truth && longerSide(union(all)) > 5 * longerSide(frame.truth);
  const windowFor = (box) => around(scene, farApart ? [frame.truth, box] : all, 1.3);
  const truthText = frame.truth ? "white in all pictures" : frame.labelled ? "the object is absent" : "no label";
  const truth = panel(drawFrame(dataset, scene, frame, windowFor(null), []), [html("b", {}, "truth"), html("br"), truthText]);
  const candidates = choice.candidates.map((candidate, index) => {
    const [good, taken] = [candidate.overlap >= LOST_BELOW, index === choice.taken];
    const mark = { box: candidate.box, outline: candidate.outline, line: { stroke: good ? GOOD : BAD } };
    const lines = [
      html("b", {}, `candidate ${index}${taken ? ", chosen" : ""}`),
      `${count(candidate.area)} pixels`,
      `predicted IoU ${candidate.score}`,
      frame.truth && html("span", { class: good ? "good" : "lost" }, `true IoU ${candidate.overlap.toFixed(2)}`),
    ];
    const picture = drawFrame(dataset, scene, frame, windowFor(candidate.box), [mark]);
    return panel(picture, lines.map((line) => html("div", {}, line)), taken && "taken");
  });
  return html("div", { class: "panels candidates" }, truth, candidates);
}

function memoryPanels(dataset, scene, tracker, choice) {
  const panels = choice.memories.map((index) => {
    const frame = scene.frames[index];
    const { mark, text, lost } = answerOn(frame, tracker);
    const picture = drawFrame(dataset, scene, frame, around(scene, [frame.truth, mark.box], 1.4), [mark]);
    const verdict = index === scene.prompt ? "prompt" : html("span", { class: lost && "lost" }, text);
    return panel(picture, [html("b", {}, frame.name), html("br"), verdict]);
  });
  return html("div", { class: "panels memories" }, panels);
}

function choiceView(dataset, scene, frame, tracker, choice) {
  const absent = choice.taken === null ? ": reported as absent, so no candidate was taken" : "";
  const notes = Object.entries(choice.notes).map(([name, value]) => `${name} = ${value}`);
  return [
    html("h2", {}, "Candidates beside the truth"),
    candidatePanels(dataset, scene, frame, choice),
    html("p", { class: "note" }, `Object score ${choice.objectScore}${absent}.`),
    notes.length > 0 && html("p", { class: "note noted" }, `The policy noted: ${notes.join("; ")}`),
    html("h2", {}, "Remembered frames, with the answer's overlap there"),
    memoryPanels(dataset, scene, tracker, choice),
    html("p", { class: "note" }, `It also attended to the object pointers of ${choice.pointers} frames.`),
  ];
}

function stepper(dataset, { tracker, episode }) {
  const scene = dataset.scenes[episode.scene];
  const first = scene.frames[episode.steps[episode.first]];
  const [screen, beside, heading] = [html("div", { class: "screen" }), html("div"), html("h2", { "aria-live": "polite" })];
  const slider = html("input", { type: "range", min: 0, max: episode.steps.length - 1, value: episode.first, "aria-label": "frame", oninput: draw });
  const isSmall = Boolean(first.truth) && longerSide(first.truth) < SMALL * longerSide(scene.whole);
  const zoom = html("input", { type: "checkbox", checked: isSmall, onchange: draw });
  const trackers = toggles(dataset, draw);

  function draw() {
    const [step, before] = [slider.valueAsNumber, episode.steps[slider.valueAsNumber - 1]];
    const index = episode.steps[step];
    const [frame, choice] = [scene.frames[index], episode.choices?.[index]];
    const answers = dataset.trackers.map((each) => answerOn(frame, each));
    const own = { ...answers[tracker.index].mark, outline: episode.masks?.[index] };
    const others = shownTrackers(dataset).filter((each) => each !== tracker).map((each) => answers[each.index].mark);
    const window = zoom.checked ? around(scene, [frame.truth, own.box], 3, SCREEN_ASPECT) : scene.whole;
    fill(screen, drawFrame(dataset, scene, frame, window, tracker.on ? [...others, own] : others));
    const skipped = Math.abs(index - before) > 1 ? `, ${count(Math.abs(index - before))} frames on` : "";
    heading.textContent = `Frame ${frame.name}${step === episode.first ? ", the first lost" : skipped}`;
    answers.forEach(({ text, lost }, place) => fill(trackers.outputs[place], html("span", { class: lost && "lost" }, text)));
    if (choice) fill(beside, choiceView(dataset, scene, frame, tracker, choice));
    else fill(beside, episode.choices && html("p", { class: "note candidates" }, "This is the prompt frame, which has no candidates."));
  }

  const move = (by) => {
    slider.valueAsNumber += by;
    draw();
  };
  document.onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && event.target !== slider && !event.altKey && !event.metaKey) move(by);
  };
  draw();
  const controls = html(
    "div",
    { class: "controls" },
    html("button", { onclick: () => move(-1), "aria-label": "previous frame" }, "\u2190"),
    slider,
    html("button", { onclick: () => move(1), "aria-label": "next frame" }, "\u2192"),
    html("label", {}, zoom, " magnify"),
  );
  return html("div", { class: "stage" }, html("div", {}, heading, screen, controls, trackers.node), beside);
}

function failureView(dataset, sequence, failure) {
  const { tracker, episode } = failure;
  tracker.on = true;
  const end = failure.heldAgain === null ? "never held again" : `held again on ${failure.heldAgain}`;
  const facts = `${count(failure.lost)} frames lost, ${end}`;
  const story = episode?.story ?? [`How it began: ${dataset.beginnings[failure.beginning]}.`];
  const isWhole = hasPicture(dataset, failure) && (failure.good === null || episode.choices);
  const missing = episode ? "Its pictures, or its candidates, are not on this page. " : "Its frames are not on this page. ";
  return [
    trail([dataset.address, dataset.title], [sequence.address, sequence.name]),
    html("h1", {}, `${tracker.name} on ${failure.object.title}, frames ${frameRange(failure)} `, html("small", {}, facts)),
    html("div", { class: "verdict" }, html("p", {}, story.join(" "))),
    !isWhole && html("p", { class: "note" }, missing, "With the dataset at hand, this draws them: ", explainCommand(dataset, sequence, tracker)),
    episode && stepper(dataset, failure),
  ];
}
