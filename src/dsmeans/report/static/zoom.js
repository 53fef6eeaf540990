// The reader's zoom. The map is drawn anew for it, so that ticks and ids suit what is in view.

// The menus' choices when the zoom was made, the plane it is on, and its two ranges.
let zoom = null;
// The same for what is drawn, zoomed or not, with its frames and the highlighted cluster's place.
let drawn = null;

const mapChart = () => document.querySelector("#map .chart");

function zoomTo(ranges) {
  const width = ([low, high]) => high - low;
  const isCloser = ranges?.some((range, i) => width(range) < 0.999 * width(drawn.frames[i]));
  // Past the digits that the page holds, there is nothing more to see.
  if (ranges?.some((range, i) => width(range) < 1e-6 * width(drawn.frames[i]))) ranges = drawn.ranges;
  zoom = isCloser ? { ...drawn, ranges } : null;
  drawChart(mapChart());
}

function zoomBy(factor) {
  const scaled = ([low, high], i) => {
    const [middle, half] = [drawn.focus?.[i] ?? (low + high) / 2, (factor * (high - low)) / 2];
    return [middle - half, middle + half];
  };
  zoomTo(factor ? drawn.ranges.map(scaled) : null);
}

movers.map = zoomTo;

document.addEventListener("click", ({ target }) => {
  if (target.dataset.zoom) zoomBy(Number(target.dataset.zoom));
});

document.addEventListener("change", ({ target }) => {
  if (target.closest("#map")) drawChart(mapChart());
});
