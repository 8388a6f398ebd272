// Draws the report. Text from the input only ever goes into text nodes and canvases.
"use strict";

/**
 * Pairs are [before, after] or [VGPRs, SGPRs]. A row is one place along the code in both orders.
 * @typedef {{name: string, size: number, hold: string, definer: number, start: number, end: number}} Value
 * @typedef {{row: number, region: number, live: number, least: number, values: Value[]}} Peak
 * @typedef {{figures: Record<string, number>, verdict: string, insts: (number | null)[],
 *   notes: Record<number, string>, live: (number | null)[][], peaks: (Peak | null)[]}} Order
 * @typedef {{label: string, start: number, end: number, depth: number}} Block
 * @typedef {{name: string, advice: string, moves: string[], gpu: string, texts: string[], lines: (number | null)[],
 *   sources: (string | null)[], blocks: Block[], files: {steps: number[][], budget: number}[], orders: Order[]}} Code
 */

const SIDES = ["before", "after"];
const HOLDS = ["through", "forced", "movable"];
const ROW_HEIGHT = 18;
/** The margins of a plot, in pixels. */
const [LEFT, TOP, BOTTOM, STEP_LABELS] = [34, 8, 18, 140];

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const menu = (id) => /** @type {HTMLSelectElement} */ (element(id));
/** @param {string} name */
const color = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** @type {{file: string, functions: Code[]}} */
const data = JSON.parse(element("data").textContent ?? "");
let code = data.functions[0];
/** The register file that is plotted. */
let file = 0;
/** The rows that the pressure plot shows. */
let view = { start: 0, end: 1 };
/** The instruction that both listings mark. @type {number | null} */
let marked = null;

/** @param {string} tag @param {string} text */
function make(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/**
 * The scales of a canvas that shows the rows of `shown`, and whose top stands for `most` registers.
 * @param {string} id @param {{start: number, end: number}} shown @param {number} most
 */
function frame(id, shown, most) {
  const canvas = /** @type {HTMLCanvasElement} */ (element(id));
  const box = canvas.getBoundingClientRect();
  const width = box.width - LEFT - (id === "pressure" ? STEP_LABELS : 0);
  const [height, rows] = [box.height - TOP - BOTTOM, shown.end - shown.start];
  const clamp = (/** @type {number} */ share) => Math.min(Math.max(share, 0), 1);
  return {
    canvas, box, width, height, most,
    x: (/** @type {number} */ row) => LEFT + clamp((row - shown.start) / rows) * width,
    y: (/** @type {number} */ count) => TOP + (1 - count / most) * height,
    rowAt: (/** @type {MouseEvent} */ event) =>
      shown.start + Math.min(Math.floor(clamp((event.clientX - box.left - LEFT) / width) * rows), rows - 1),
    countAt: (/** @type {MouseEvent} */ event) => (1 - (event.clientY - box.top - TOP) / height) * most,
  };
}

/** Clears a canvas, and draws its loops, block labels and scale. @param {ReturnType<typeof frame>} plot */
function backdrop({ canvas, box, width, height, most, x, y }) {
  [canvas.width, canvas.height] = [box.width * devicePixelRatio, box.height * devicePixelRatio];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const [loop, quiet] = [color("loop"), color("quiet")];
  let free = 0;
  for (const { label, start, end, depth } of code.blocks) {
    const [left, size] = [x(start), x(end) - x(start)];
    pen.fillStyle = loop;
    if (depth > 0) pen.fillRect(left, TOP, size, height);
    if (size < 36 || left < free) continue;
    pen.fillStyle = quiet;
    pen.fillRect(left, y(0), 1, 5);
    pen.fillText(label, left + 3, y(0) + 13);
    free = left + pen.measureText(label).width + 10;
  }
  pen.fillStyle = quiet;
  pen.fillRect(LEFT, y(0), width, 1);
  [pen.textAlign, pen.textBaseline] = ["right", "middle"];
  const tick = 2 ** Math.max(Math.ceil(Math.log2(most / 6)), 0);
  for (let count = 0; count <= most; count += tick) pen.fillText(`${count}`, LEFT - 5, y(count));
  pen.textAlign = "left";
  return pen;
}

/** The lines at which waves are lost, and the last, at which spills start. Lowest first. */
function steps() {
  const { steps, budget } = code.files[file];
  const distinct = steps.filter(([, most], at) => most <= budget && most !== steps[at + 1]?.[1]);
  const name = (/** @type {number} */ waves) => (waves === 1 ? "1 wave" : `${waves} waves`);
  const lines = distinct.reverse().map(([waves, most]) => ({ most, label: name(waves) }));
  const last = lines.at(-1)?.most === budget ? `${lines.pop()?.label}, then spills` : "then spills";
  return [...lines, { most: budget, label: last }];
}

function pressureFrame() {
  const counts = code.orders.flatMap((order) => order.live[file].map((live) => live ?? 0));
  const highest = counts.reduce((most, live) => Math.max(most, live), 1);
  const above = steps().find(({ most }) => most >= highest && most <= 1.5 * highest);
  return frame("pressure", view, 1.04 * (above?.most ?? highest));
}

function drawPressure() {
  const plot = pressureFrame();
  const { width, most, x, y } = plot;
  const pen = backdrop(plot);
  let free = Infinity;
  [pen.strokeStyle, pen.lineWidth] = [color("quiet"), 0.6];
  pen.setLineDash([4, 4]);
  for (const step of steps().filter((step) => step.most <= most)) {
    pen.stroke(new Path2D(`M${LEFT} ${y(step.most)}h${width}`));
    if (y(step.most) > free) continue;
    pen.fillText(`${step.most}: ${step.label}`, LEFT + width + 4, y(step.most), STEP_LABELS - 4);
    free = y(step.most) - 11;
  }
  pen.setLineDash([]);
  // Where rows are narrower than a pixel, each pixel shows the highest, so that no peak is lost.
  const stride = Math.ceil((view.end - view.start) / Math.max(width, 1));
  code.orders.forEach((order, side) => {
    const line = new Path2D();
    for (let row = view.start; row < view.end; row += stride) {
      const counts = order.live[file].slice(row, Math.min(row + stride, view.end)).filter((live) => live !== null);
      if (counts.length === 0) continue;
      line.lineTo(x(row), y(Math.max(...counts)));
      line.lineTo(x(row + stride), y(Math.max(...counts)));
    }
    [pen.strokeStyle, pen.lineWidth, pen.lineJoin] = [color(SIDES[side]), side === 0 ? 2.4 : 1.4, "round"];
    pen.stroke(line);
  });
  return pen;
}

/** The values at one order's peak, stacked from the bottom up. @param {number} side */
function stack(side) {
  const values = [...(code.orders[side].peaks[file]?.values ?? [])];
  values.sort((a, b) => HOLDS.indexOf(a.hold) - HOLDS.indexOf(b.hold) || a.start - b.start || b.end - a.end);
  let top = 0;
  return values.map((value) => ({ ...value, bottom: top, top: (top += value.size) }));
}

/** Shows the block of the peak, and a little around it. @param {number} side */
function rangesFrame(side) {
  const row = code.orders[side].peaks[file]?.row ?? 0;
  const { start, end } = code.blocks.find((block) => row < block.end) ?? view;
  const margin = (end - start) / 16;
  const most = Math.max(1, ...SIDES.map((_, each) => stack(each).at(-1)?.top ?? 0));
  return frame(`ranges${side}`, { start: start - margin, end: end + margin }, most);
}

/** @param {number} side */
function drawRanges(side) {
  const [plot, peak] = [rangesFrame(side), code.orders[side].peaks[file]];
  const { height, x, y } = plot;
  const pen = backdrop(plot);
  element(`peak${side}`).textContent = peak
    ? `${SIDES[side]}: ${peak.live} live in region ${peak.region}; no order of it goes below ${peak.least}`
    : `${SIDES[side]}: there is no region`;
  const colors = HOLDS.map(color);
  for (const { hold, start, end, bottom, top } of stack(side)) {
    const size = y(bottom) - y(top);
    pen.fillStyle = colors[HOLDS.indexOf(hold)];
    pen.fillRect(x(start), y(top), Math.max(x(end) - x(start), 1), size > 2 ? size - 0.7 : size);
  }
  pen.fillStyle = color(SIDES[side]);
  if (peak) pen.fillRect(x(peak.row + 0.5) - 1, TOP, 2, height);
}

/** Only the rows in sight exist. */
function drawListing() {
  const listing = element("listing");
  const first = Math.floor(listing.scrollTop / ROW_HEIGHT);
  const end = Math.min(first + Math.ceil(listing.clientHeight / ROW_HEIGHT) + 1, code.orders[0].insts.length);
  const starts = new Set(code.blocks.map((block) => block.start));
  const cells = [];
  for (let row = first; row < end; row++) {
    for (const [side, order] of code.orders.entries()) {
      const inst = order.insts[row];
      const cell = make("div", "", `${SIDES[side]} ${starts.has(row) ? "first" : ""}`);
      cells.push(cell);
      if (inst === null) continue;
      const numbers = `${code.lines[inst] ?? ""}`.padStart(6) + `${order.live[file][row]}`.padStart(5);
      const note = order.notes[row] ? `  ${order.notes[row]}` : "";
      cell.append(make("span", `${numbers}${note}  `), code.texts[inst].replace(/\s+/g, " "));
      cell.classList.toggle("marked", inst === marked);
      cell.title = describe(inst);
      cell.onclick = () => goTo(code.orders[1 - side].insts.indexOf(inst), inst);
    }
  }
  element("rows").style.top = `${first * ROW_HEIGHT}px`;
  element("rows").replaceChildren(...cells);
}

/** Brings `row` into the listing's sight, and marks `inst`. @param {number} row @param {number | null} inst */
function goTo(row, inst) {
  const listing = element("listing");
  const offset = row * ROW_HEIGHT - listing.scrollTop;
  if (row >= 0 && (offset < 0 || offset > listing.clientHeight - ROW_HEIGHT)) {
    listing.scrollTop = row * ROW_HEIGHT - listing.clientHeight / 3;
  }
  marked = inst;
  drawListing();
}

/** @param {number} inst */
function describe(inst) {
  const source = code.sources[inst] ? ` (${code.sources[inst]})` : "";
  return `line ${code.lines[inst] ?? "none"}${source}\n${code.texts[inst]}`;
}

/** @param {MouseEvent} event @param {HTMLElement[]} lines */
function showTip(event, lines) {
  const tip = element("tip");
  tip.replaceChildren(...lines);
  tip.hidden = lines.length === 0;
  tip.style.left = "0";
  const below = event.clientY + 16 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24), 0)}px`;
  tip.style.top = `${below ? event.clientY + 16 : event.clientY - tip.offsetHeight - 8}px`;
}

function draw() {
  file = menu("registers").selectedIndex;
  element("whole").style.visibility = view.end - view.start < code.orders[0].insts.length ? "visible" : "hidden";
  drawPressure();
  SIDES.forEach((_, side) => drawRanges(side));
  drawListing();
}

function zoomOut() {
  view = { start: 0, end: Math.max(code.orders[0].insts.length, 1) };
  draw();
}

function openFunction() {
  code = data.functions[menu("function").selectedIndex];
  document.title = `${code.name}: wavesched report`;
  element("name").textContent = code.name;
  element("about").textContent = `${code.gpu}, ${data.file}`;
  const rows = code.orders.map(({ figures, verdict }, side) => {
    const numbers = ["waves", "vgprs", "agprs", "sgprs", "spilled_vgprs", "cycles"].map((key) => `${figures[key]}`);
    const row = make("tr", "");
    row.append(...[SIDES[side], ...numbers, verdict].map((text) => make("td", text)));
    return row;
  });
  element("figures").replaceChildren(...rows);
  element("moves").replaceChildren(...code.moves.map((text) => make("li", text)));
  element("advice").textContent = code.advice;
  element("sheet").style.height = `${code.orders[0].insts.length * ROW_HEIGHT}px`;
  zoomOut();
  const row = code.orders[0].peaks[file]?.row ?? 0;
  goTo(row, code.orders[0].insts[row] ?? null);
}

function listenToPressure() {
  const canvas = element("pressure");
  /** Where a drag began. @type {PointerEvent | null} */
  let press = null;
  canvas.onpointerdown = (event) => void (press = event);
  canvas.onpointermove = (event) => {
    const [{ x, rowAt, height }, pen] = [pressureFrame(), drawPressure()];
    const [row, from] = [rowAt(event), rowAt(press ?? event)];
    [pen.fillStyle, pen.globalAlpha] = [color("ink"), press ? 0.15 : 0.4];
    pen.fillRect(x(Math.min(row, from)), TOP, Math.max(x(Math.max(row, from) + 1) - x(Math.min(row, from)), 1), height);
    const lines = code.orders.flatMap(({ insts, live }, side) => {
      const inst = insts[row] ?? null;
      return inst === null ? [] : [make("div", `${SIDES[side]}: ${live[file][row]} live at ${describe(inst)}`, `key ${SIDES[side]}`)];
    });
    showTip(event, lines);
  };
  canvas.onpointerup = (event) => {
    const { rowAt } = pressureFrame();
    const [row, from] = [rowAt(event), rowAt(press ?? event)];
    if (Math.abs(event.clientX - (press ?? event).clientX) > 4) view = { start: Math.min(row, from), end: Math.max(row, from) + 1 };
    else goTo(row, code.orders[0].insts[row] ?? null);
    press = null;
    draw();
  };
  canvas.onpointerleave = (event) => {
    press = null;
    drawPressure();
    showTip(event, []);
  };
}

/** @param {number} side */
function listenToRanges(side) {
  const canvas = element(`ranges${side}`);
  const valueAt = (/** @type {MouseEvent} */ event) => {
    const count = rangesFrame(side).countAt(event);
    return stack(side).find(({ bottom, top }) => bottom <= count && count < top);
  };
  canvas.onpointermove = (event) => {
    const value = valueAt(event);
    const text = value && `${value.name}: ${value.size} live, defined at ${describe(value.definer)}`;
    showTip(event, text ? [make("div", text, `key ${value.hold}`)] : []);
  };
  canvas.onpointerleave = (event) => showTip(event, []);
  canvas.onclick = (event) => {
    const value = valueAt(event);
    if (value) goTo(code.orders[side].insts.indexOf(value.definer), value.definer);
  };
}

for (const each of data.functions) menu("function").append(make("option", each.name));
element("function").hidden = data.functions.length < 2;
element("function").onchange = openFunction;
element("registers").onchange = draw;
element("whole").onclick = zoomOut;
element("listing").onscroll = drawListing;
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
listenToPressure();
SIDES.forEach((_, side) => listenToRanges(side));
openFunction();
