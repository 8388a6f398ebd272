// Uses the report as a reader would, and leaves what it saw in the document.
{
  const find = (/** @type {string} */ query) => /** @type {HTMLElement} */ (document.querySelector(query));

  /** Sends an event to a canvas, at shares of its plot. Returns the tip that then shows. */
  const point = (/** @type {string} */ query, /** @type {string} */ type, /** @type {number} */ share) => {
    const box = find(query).getBoundingClientRect();
    const clientX = box.left + LEFT + share * (box.width - LEFT - STEP_LABELS);
    find(query).dispatchEvent(new PointerEvent(type, { clientX, clientY: box.top + box.height / 2 }));
    return find("#tip").hidden ? "" : find("#tip").textContent;
  };

  const drag = (/** @type {number} */ from, /** @type {number} */ to) => {
    point("#pressure", "pointerdown", from);
    point("#pressure", "pointerup", to);
  };

  const choose = (/** @type {string} */ query, /** @type {number} */ index) => {
    const select = /** @type {HTMLSelectElement} */ (find(query));
    select.selectedIndex = Math.min(index, select.length - 1);
    select.dispatchEvent(new Event("change"));
  };

  /** Whether a canvas has a pixel of the color that the page's key gives to `name`. */
  const shows = (/** @type {string} */ query, /** @type {string} */ name) => {
    const canvas = /** @type {HTMLCanvasElement} */ (find(query));
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy?.drawImage(canvas, 0, 0);
    const pixels = copy?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    const wanted = getComputedStyle(find(`.key.${name}`), "::before").backgroundColor;
    return [...pixels].some((red, at) => at % 4 === 0 && `rgb(${red}, ${pixels[at + 1]}, ${pixels[at + 2]})` === wanted);
  };

  /** @type {Record<string, unknown>} */
  const seen = { name: find("h1").textContent, images: document.images.length };
  seen.painted = { before: shows("#pressure", "before"), after: shows("#pressure", "after"), movable: shows("#ranges0", "movable") };
  seen.middle = point("#pressure", "pointermove", 0.5);
  seen.value = point("#ranges0", "pointermove", 0.5);
  drag(0.75, 0.75);
  seen.marked = find(".marked.before").textContent;
  drag(0.5, 1);
  seen.zoomed = point("#pressure", "pointermove", 0.49);
  choose("#registers", 1);
  seen.scalar = point("#pressure", "pointermove", 0.5);
  seen.elements = document.querySelectorAll("*").length;
  choose("#function", 1);
  seen.last = find("h1").textContent;
  const textContent = JSON.stringify(seen).replaceAll("<", "\\u003c");
  document.body.append(Object.assign(document.createElement("script"), { type: "text/plain", textContent }));
}
