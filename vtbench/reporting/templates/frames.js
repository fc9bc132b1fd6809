// Draws a frame with boxes and masks on it. A box, and a window onto the frame, is [x0, y0, x1, y1] in its pixels.

const TRUTH = "#ffffff";
const LOST_BELOW = 0.5;
const longerSide = ([x0, y0, x1, y1]) => Math.max(x1 - x0, y1 - y0);

function union(boxes) {
  const found = boxes.filter(Boolean);
  const extreme = (pick, corner) => pick(...found.map((box) => box[corner]));
  return found.length ? [extreme(Math.min, 0), extreme(Math.min, 1), extreme(Math.max, 2), extreme(Math.max, 3)] : null;
}

// Results that were imported without frames have no size. Then it is that of a picture, or whatever the truth covers.
function wholeFrame(dataset, scene) {
  if (scene.size) return [0, 0, scene.size[1], scene.size[0]];
  const frames = Object.values(scene.frames);
  const pictured = frames.find((frame) => frame.picture !== null);
  if (pictured) return dataset.pictures[pictured.picture][0][0];
  const [, , right, bottom] = union(frames.map((frame) => frame.truth)) ?? [0, 0, 100, 100];
  return [0, 0, 1.2 * right, 1.2 * bottom];
}

// A window of that aspect, `margin` times as large as the boxes, and inside the frame as far as it fits.
function around(scene, boxes, margin, aspect = 1) {
  const { whole } = scene;
  const box = union(boxes) ?? whole;
  const needed = margin * Math.max(box[2] - box[0], aspect * (box[3] - box[1]), 16);
  const width = Math.min(needed, Math.max(whole[2], aspect * whole[3]));
  const [x, y] = [width, width / aspect].map((side, axis) => {
    const room = whole[axis + 2] - side;
    return room < 0 ? room / 2 : Math.min(Math.max((box[axis] + box[axis + 2] - side) / 2, 0), room);
  });
  return [x, y, x + width, y + width / aspect];
}

const placed = ([x0, y0, x1, y1]) => ({ x: x0, y: y0, width: Math.max(x1 - x0, 0), height: Math.max(y1 - y0, 0) });

// A mark has a `box`, perhaps the `outline` of a mask, and the attributes of its `line`.
function drawMark({ box, outline, line, name }) {
  const fillColour = line.stroke === TRUTH ? "none" : line.stroke;
  // An outline runs through the centres of the pixels at the edge.
  const mask = { class: "mask", d: outline, stroke: line.stroke, style: `fill:${fillColour}`, transform: "translate(.5 .5)" };
  return [
    outline ? svg("path", mask) : null,
    box && svg("rect", { class: "halo", ...placed(box) }),
    box && svg("rect", { class: "box", ...placed(box), ...line }, name && svg("title", {}, name)),
  ];
}

const truthMark = (frame) => ({ box: frame.truth, outline: frame.outline, line: { stroke: TRUTH }, name: "truth" });

function drawFrame(dataset, scene, frame, window, marks) {
  const layers = dataset.pictures[frame.picture] ?? [];
  const { x, y, width, height } = placed(window);
  return svg(
    "svg",
    { class: "frame", viewBox: `${x} ${y} ${width} ${height}`, role: "img", "aria-label": `frame ${frame.name}` },
    svg("rect", { class: "ground", ...placed(scene.whole) }),
    layers.map(([part, address]) => svg("image", { href: address, preserveAspectRatio: "none", ...placed(part) })),
    [truthMark(frame), ...marks].map(drawMark),
  );
}

// What a tracker has answered on a frame, as a mark and in words.
function answerOn(frame, tracker) {
  const answer = frame.answers[tracker.index];
  if (!answer) return { mark: { line: {} }, text: "not tracked", lost: false };
  const [box, overlap] = answer;
  // Dashes are hard to see on a picture, so a box has them only where its colour does not tell whose it is.
  const mark = { box, line: tracker.sharesColour ? stroke(tracker) : { stroke: tracker.colour }, name: tracker.name };
  if (!frame.labelled) return { mark, text: "no label", lost: false };
  if (!frame.truth) return { mark, text: box ? "false answer" : "rightly absent", lost: Boolean(box) };
  if (!box) return { mark, text: "no answer", lost: true };
  return { mark, text: overlap === null ? "not scored" : overlap.toFixed(2), lost: overlap !== null && overlap < LOST_BELOW };
}
