// Gives the merge tree as many ids as fit under the part of it that is in view.

const DIGIT_PIXELS = 8;

figureMakers.tree = ({ data, layout }, chart) => {
  const { ticktext: ids, range: whole } = layout.xaxis;
  const [low, high] = chart.zoomedTo ?? whole;
  const pixels = DIGIT_PIXELS * (0.4 + Math.max(...ids.map((id) => id.length)));
  const stride = Math.ceil(((high - low) * pixels) / chart.clientWidth);
  const tickvals = [...ids.keys()].filter((at) => at % stride === 0);
  const canZoom = !touch && (stride > 1 || Boolean(chart.zoomedTo));
  const xaxis = { ...layout.xaxis, range: [low, high], fixedrange: !canZoom };
  const ticks = { tickvals, ticktext: tickvals.map((at) => ids[at]), tickfont: { size: 11 } };
  return { data, layout: { ...layout, xaxis: { ...xaxis, ...ticks }, dragmode: canZoom && "zoom" } };
};

movers.tree = (ranges, chart) => {
  chart.zoomedTo = ranges?.[0];
  drawChart(chart);
};
