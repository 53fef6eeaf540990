// Draws each `.chart` from the JSON inside it, in the colours of the page.

async function unpackPlotly() {
  const packed = await fetch(`data:;base64,${document.getElementById("plotly").textContent}`);
  const script = document.createElement("script");
  script.text = await new Response(packed.body.pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(script);
}

const plotlyReady = unpackPlotly();
const touch = matchMedia("(pointer: coarse)").matches;

// For each `data-kind`, what makes a figure of the chart's JSON.
const figureMakers = { figure: (figure) => figure };
// For the kinds that zoom, what takes the two new ranges, or null for the whole chart.
const movers = {};

function cssValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

function theme() {
  const axis = {
    automargin: true,
    fixedrange: true,
    gridcolor: cssValue("--grid"),
    linecolor: cssValue("--line"),
    ticklabelstandoff: 4,
    zeroline: false,
    title: { standoff: 10, font: { size: 12 } },
  };
  return {
    layout: {
      font: { family: cssValue("--font"), size: 12, color: cssValue("--muted") },
      colorway: ["#3f6fd8", "#f0a322", "#e8594f", "#2fb3a0", "#9a63e0", "#58a942"],
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { l: 8, r: 12, t: 12, b: 8 },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
      dragmode: false,
      hovermode: "closest",
      hoverlabel: {
        align: "left",
        bgcolor: cssValue("--card"),
        bordercolor: cssValue("--line"),
        font: { family: cssValue("--font"), color: cssValue("--ink") },
      },
      xaxis: axis,
      yaxis: axis,
    },
  };
}

// A colour in a figure may be a variable of the page, such as "--ink".
function withPageColors(key, value) {
  return key.endsWith("color") && /^--[a-z]+$/.test(value) ? cssValue(value) : value;
}

function onMove(chart, { layout }, change) {
  const isReset = change["xaxis.autorange"] || change["yaxis.autorange"];
  movers[chart.dataset.kind]?.(isReset ? null : [[...layout.xaxis.range], [...layout.yaxis.range]], chart);
}

// Plotly has drawn by the time that this returns, which a page about to be printed relies on.
function drawChart(chart) {
  const content = JSON.parse(chart.querySelector("script").text, withPageColors);
  const { data, layout } = figureMakers[chart.dataset.kind](content, chart);
  const plot = chart.querySelector("div") ?? chart.appendChild(document.createElement("div"));
  const size = { width: chart.clientWidth, height: chart.clientHeight };
  const config = { displayModeBar: false, showTips: false, doubleClick: "autosize" };
  chart.drawnWidth = size.width;
  return Plotly.react(plot, data, { template: theme(), ...size, ...layout }, config).then(() => {
    if (!plot.isWatched) plot.on("plotly_relayout", (change) => onMove(chart, plot, change));
    plot.isWatched = true;
    chart.classList.add("drawn");
  });
}

const resizes = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    if (target.clientWidth && target.clientWidth !== target.drawnWidth) drawChart(target);
  }
});

async function drawCharts() {
  await plotlyReady;
  for (const chart of document.querySelectorAll(".chart")) {
    await drawChart(chart);
    resizes.observe(chart);
  }
  document.body.classList.add("ready");
}

function drawFor(isPrinting) {
  document.documentElement.classList.toggle("printing", isPrinting);
  document.querySelectorAll(".chart.drawn").forEach(drawChart);
}

addEventListener("beforeprint", () => drawFor(true));
addEventListener("afterprint", () => drawFor(false));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
