// Keeps a node's page up to date, and leaves alone what the reader has opened, chosen or zoomed.

const POLL_MS = 1000;
const TIMEOUT_MS = 15000;
const READERS_ATTRIBUTES = ["open", "selected"];
// A proxy may have put the node under a prefix.
const HOME = new URL(".", location.origin + location.pathname);
// By HTTP status. A proxy answers 502 to 504 for a node that does not.
const CAUSES = { 401: "token", 502: "silent", 503: "silent", 504: "silent" };

function fillInAddress(root) {
  for (const blank of root.querySelectorAll("[data-address]")) blank.textContent = HOME;
}

async function fetchPart(name) {
  const address = new URL(`dashboard/${name}`, HOME);
  const headers = { "X-Requested-With": "fetch" };
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) {
    throw new Error(`${address} answered ${response.status}`, { cause: CAUSES[response.status] ?? "error" });
  }
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  fillInAddress(template.content);
  return template.content;
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS_ATTRIBUTES.includes(name) || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// Elements pair up by tag and id, in order, so one that comes or goes does not displace the rest.
function patchChildren(old, fresh) {
  const unpaired = [...old.childNodes];
  let previous = null;
  for (const child of [...fresh.childNodes]) {
    const at = unpaired.findIndex((node) => node.nodeName === child.nodeName && node.id === child.id);
    if (at < 0 || (child.nodeType === Node.TEXT_NODE && at > 0)) {
      old.insertBefore(child, previous ? previous.nextSibling : old.firstChild);
      previous = child;
    } else {
      const passed = unpaired.splice(0, at + 1);
      previous = passed.pop();
      passed.forEach(discard);
      patch(previous, child);
    }
  }
  unpaired.forEach(discard);
}

function discard(node) {
  for (const plot of node.querySelectorAll?.(".js-plotly-plot") ?? []) {
    resizes.unobserve(plot.parentElement);
    Plotly.purge(plot);
  }
  node.remove();
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old.matches(".chart") !== fresh.matches(".chart")) {
    old.before(fresh);
    discard(old);
  } else {
    const chosen = old.value;
    patchAttributes(old, fresh);
    if (old.matches(".chart")) old.querySelector("script").text = fresh.querySelector("script").text;
    else patchChildren(old, fresh);
    if (old.matches("select")) old.selectedIndex = Math.max(0, [...old].findIndex((o) => o.value === chosen));
  }
}

async function refresh() {
  const pulse = await fetchPart("sites");
  if (pulse.getElementById("pulse").dataset.model === document.getElementById("pulse").dataset.model) {
    for (const part of [...pulse.children]) patch(document.getElementById(part.id), part);
  } else {
    patchChildren(document.querySelector("main"), await fetchPart("body"));
    await drawCharts();
  }
}

function showOffline(cause) {
  const banner = document.getElementById("offline");
  for (const text of banner.children) text.hidden = text.dataset.cause !== cause;
  banner.hidden = false;
}

async function poll() {
  if (!document.hidden) {
    try {
      await refresh();
      document.getElementById("offline").hidden = true;
    } catch (error) {
      console.warn(error);
      showOffline(error.cause ?? "silent");
    }
  }
  setTimeout(poll, POLL_MS);
}

fillInAddress(document);
plotlyReady.then(() => setTimeout(poll, POLL_MS));
