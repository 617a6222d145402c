// Shows a plot's values for one column of time: the one under the pointer or a finger, or where the arrow keys have got to.
"use strict";

const readout = /** @type {HTMLElement} */ (document.getElementById("readout"));
const cursor = /** @type {HTMLElement} */ (document.getElementById("cursor"));

/** The Unix time within the column that is shown. Infinity stands for the latest. */
let shownTime = Infinity;

/**
 * @param {Event} event
 * @returns {Element | null}
 */
function drawingOf(event) {
  return /** @type {Element} */ (event.target).closest(".drawing");
}

/**
 * @param {Element} drawing
 * @returns {{from: number, to: number, start: number, column: number}} the edges, and where the columns begin, in seconds
 */
function timesOf(drawing) {
  const data = /** @type {HTMLElement} */ (drawing.parentElement).dataset;
  return {from: Number(data.from), to: Number(data.to), start: Number(data.start), column: Number(data.column)};
}

/**
 * @param {number} seconds
 * @returns {string}
 */
function clock(seconds) {
  return new Date(1000 * seconds).toISOString().slice(11, 19);
}

/**
 * @param {Element | null} drawing null hides the readout
 * @param {number} time
 */
function showReadout(drawing, time) {
  readout.hidden = cursor.hidden = !drawing;
  if (!drawing) return;
  const {from, to, start, column} = timesOf(drawing);
  shownTime = Math.min(Math.max(time, from, start), to);
  const index = Math.floor((shownTime - start) / column);
  const begins = start + index * column;
  const ends = Math.min(begins + column, to);
  const values = [.../** @type {Element} */ (drawing.parentElement).querySelectorAll(".key")].map((key) => {
    // A constant has no columns.
    const columns = key.getAttribute("data-readout");
    const value = columns ? (columns.split(" ")[index] ?? "–") : key.querySelector("b")?.textContent;
    return `${key.getAttribute("data-name")} ${value}`;
  });
  readout.textContent = `Highest from ${clock(begins)} to ${clock(ends)}: ${values.join(" · ")}`;

  const box = drawing.getBoundingClientRect();
  const scale = box.width / (to - from);
  const left = box.left + Math.max(begins - from, 0) * scale;
  Object.assign(cursor.style, {left: `${left}px`, width: `${(ends - begins) * scale}px`, top: `${scrollY + box.top}px`, height: `${box.height}px`});
  // It sits above the plot, where a finger does not cover it.
  const room = document.documentElement.clientWidth - readout.offsetWidth;
  readout.style.left = `${Math.max(Math.min(left - readout.offsetWidth / 2, room), 0)}px`;
  readout.style.top = `${scrollY + box.top - readout.offsetHeight - 2}px`;
}

/** @param {PointerEvent} event */
function point(event) {
  const drawing = drawingOf(event);
  if (!drawing) return showReadout(null, 0);
  const {from, to} = timesOf(drawing);
  const box = drawing.getBoundingClientRect();
  showReadout(drawing, from + ((event.clientX - box.left) / box.width) * (to - from));
}

/** @type {Record<string, number | undefined>} */
const columnsByKey = {ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -1e6, End: 1e6};

/** @param {KeyboardEvent} event */
function press(event) {
  const drawing = drawingOf(event);
  const columns = columnsByKey[event.key];
  if (event.key === "Escape") showReadout(null, 0);
  if (!drawing || !columns || event.altKey || event.metaKey) return;
  event.preventDefault();
  showReadout(drawing, shownTime + columns * timesOf(drawing).column);
}

document.addEventListener("pointermove", point);
document.addEventListener("pointerdown", point);
document.addEventListener("keydown", press);
document.addEventListener("focusin", (event) => {
  const drawing = drawingOf(event);
  // A click focuses the plot too, and has chosen its own time.
  if (!drawing || drawing.matches(":focus-visible")) showReadout(drawing, Infinity);
});
