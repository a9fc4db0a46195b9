// Keeps the page current, and says so when it is not.
"use strict";

// A proxy may serve us under a prefix, with or without its last slash.
const base = location.origin + location.pathname.replace(/\/?$/, "/");
const REPORT_PERIOD = 2000, TRAFFIC_PERIOD = 1000, ANSWER_LIMIT = 8000, STALE_AFTER = 10000;
// The server's newSpan, less the time by which the sampler's windows can be late.
const NEW_TRAFFIC_COVERS = 2500;

async function ask(path) {
  const response = await fetch(base + path, { signal: AbortSignal.timeout(ANSWER_LIMIT) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response;
}

// A tab that nobody looks at asks nothing.
async function repeat(period, step) {
  for (;;) {
    const began = Date.now();
    if (!document.hidden) await step();
    await new Promise(resolve => setTimeout(resolve, document.hidden ? 250 : Math.max(250, period - (Date.now() - began))));
  }
}

// patch changes only what differs, so that a selection or a scroll position lasts.
function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((want, i) => {
    const have = old.childNodes[i];
    if (!have) old.append(want);
    else if (have.dataset?.live !== undefined && have.id === want.id) return;
    else if (have.cloneNode().isEqualNode(want.cloneNode())) patch(have, want);
    else have.replaceWith(want);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

let answeredAt = Date.now(), failure = "";

function showFreshness() {
  const age = Date.now() - answeredAt, stale = failure !== "" || age > STALE_AFTER;
  const warning = document.getElementById("stale");
  warning.hidden = !stale;
  warning.textContent = stale ? `Out of date: the exporter last answered ${Math.round(age / 1000)} s ago${failure && ` (${failure})`}.` : "";
  document.body.classList.toggle("stale", stale);
  const verdict = stale ? "OUT OF DATE" : document.querySelector("#verdict strong").textContent;
  document.title = `${verdict} · ${document.querySelector("h1").textContent}`;
}

async function refreshReport() {
  try {
    const fresh = new DOMParser().parseFromString(await (await ask("-/status")).text(), "text/html");
    // A proxy may answer with its login page.
    if (!fresh.getElementById("verdict")) throw new Error("something else answered");
    patch(document.querySelector("main"), fresh.body);
    [answeredAt, failure] = [Date.now(), ""];
  } catch (error) {
    failure = error.message;
  }
  showFreshness();
}

let trafficAskedAt = 0;

async function refreshTraffic() {
  const asking = Date.now();
  try {
    const traffic = await (await ask(asking - trafficAskedAt < NEW_TRAFFIC_COVERS ? "-/traffic?new" : "-/traffic")).json();
    plots.add(traffic);
    trafficAskedAt = asking;
  } catch {
    // The plots move on and show the gap; the report's warning tells why.
  }
  plots.draw();
}

const metricsLink = document.getElementById("metrics");
metricsLink.href = new URL(metricsLink.getAttribute("href"), base);
document.addEventListener("visibilitychange", showFreshness);
setInterval(showFreshness, 1000);
showFreshness();
repeat(REPORT_PERIOD, refreshReport);
repeat(TRAFFIC_PERIOD, refreshTraffic);
