// Keeps the main page current, and says so when it is not.

// A proxy may serve us under a prefix, with or without its last slash.
const base = location.origin + location.pathname.replace(/\/?$/, "/");
const REPORT_PERIOD = 2000, HIDDEN_PERIOD = 15000, TRAFFIC_PERIOD = 1000, ANSWER_LIMIT = 8000, STALE_AFTER = 10000;
// The server's newSpan, less the time by which the sampler's windows can be late.
const NEW_TRAFFIC_COVERS = 2500;

async function ask(path) {
  const response = await fetch(base + path, { signal: AbortSignal.timeout(ANSWER_LIMIT) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response;
}

// repeat takes the period anew each time, and does not wait it out when the tab comes back.
async function repeat(period, step) {
  for (;;) {
    const began = Date.now();
    await step();
    const waiting = new AbortController();
    await new Promise(resolve => {
      setTimeout(resolve, Math.max(250, period() - (Date.now() - began)));
      document.addEventListener("visibilitychange", resolve, { signal: waiting.signal });
    });
    waiting.abort();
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

function followReport() {
  let answeredAt = Date.now(), failure = "";
  const host = document.querySelector("h1").textContent, warning = document.getElementById("stale");

  // Only a failed request is the exporter's doing. The page is also old after the tab was hidden, or the computer slept.
  function showFreshness() {
    const age = Date.now() - answeredAt, seconds = Math.round(age / 1000), stale = failure !== "" || age > STALE_AFTER && !document.hidden;
    warning.hidden = !stale;
    warning.textContent = failure ? `Out of date: the exporter last answered ${seconds} s ago (${failure}).` : stale ? `Updating: this is ${seconds} s old.` : "";
    document.body.classList.toggle("stale", stale);
    document.title = `${failure ? "OUT OF DATE" : document.querySelector("#verdict strong").textContent} · ${host}`;
  }

  repeat(() => document.hidden ? HIDDEN_PERIOD : REPORT_PERIOD, async () => {
    try {
      const fresh = new DOMParser().parseFromString(await (await ask(document.hidden ? "-/status?last" : "-/status")).text(), "text/html");
      // A proxy may answer with its login page.
      if (!fresh.getElementById("verdict")) throw new Error("something else answered");
      for (const { id } of document.querySelectorAll("details[open]")) fresh.getElementById(id)?.setAttribute("open", "");
      patch(document.querySelector("main"), fresh.body);
      [answeredAt, failure] = [Date.now(), ""];
    } catch (error) {
      failure = error.message;
    }
    showFreshness();
  });
  setInterval(showFreshness, 1000);
  showFreshness();
  // A tab that the browser has put to sleep cannot keep a verdict true.
  document.addEventListener("freeze", () => document.title = host);
}

function followTraffic(plots) {
  let traffic = { now: 0, clock: Date.now(), line_rates: {} }, flows = new Map(), askedAt = 0, receivedAt = Date.now();

  function add(fresh) {
    const before = fresh.started === traffic.started ? flows : new Map();
    const recent = (address, direction) => between(before.get(address)?.[direction] ?? [], fresh.now - MINUTE, Infinity);
    flows = new Map(Object.entries(fresh.gpus).map(([address, sent]) => [address, sent.map((windows, i) => extend(recent(address, i), windows))]));
    [traffic, receivedAt] = [fresh, Date.now()];
  }

  function scene() {
    // The sampler delivers once a second, so a short span ends at the newest window instead of in a blank.
    const now = traffic.now + Date.now() - receivedAt, newest = lastEnd([...flows.values()].flat()), to = now - newest < 2000 ? newest : now;
    const gpus = [...document.querySelectorAll("#gpus tr[data-address]")].map(({ dataset: { address, name } }) => {
      const own = flows.get(address) ?? [[], []], lineRates = (traffic.line_rates[address] ?? []).map(line => ({ ...line, rate: line.rate / 1000 }));
      return { id: address, name: name || address, flows: own, lineRates: believable(lineRates, own) };
    });
    return { from: to - MINUTE, to, clock: traffic.clock - traffic.now, gpus: flows.size ? gpus : [] };
  }

  repeat(() => TRAFFIC_PERIOD, async () => {
    if (document.hidden) return;
    const asking = Date.now();
    try {
      add(await (await ask(asking - askedAt < NEW_TRAFFIC_COVERS ? "-/traffic?new" : "-/traffic")).json());
      askedAt = asking;
    } catch {
      // The plots move on and show the gap; the report's warning tells why.
    }
    plots.show(scene());
  });
}
