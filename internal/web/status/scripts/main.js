// Starts what the page at hand needs.

// savedScene reaches to the incident's start, unless that is long after the trace, as when a GPU was silent at first.
function savedScene({ trace, mark }) {
  const gpus = JSON.parse(trace).map(gpu => ({ ...gpu, flows: gpu.flows.map(windows => extend([], windows)), lineRates: [] }));
  const flows = gpus.flatMap(gpu => gpu.flows), last = lastEnd(flows), first = Math.min(...flows.map(flow => flow[0]?.start ?? Infinity));
  if (first > last) return { from: 0, to: MINUTE, clock: 0, gpus: [] };
  const end = mark - last < MINUTE ? Math.max(last, mark) : last, to = end + Math.max(WINDOW, (end - first) / 50);
  return { from: clamp(first, to - 3 * MINUTE, to - SHORTEST_SPAN), to, clock: 0, mark: Number(mark), gpus };
}

const metricsLink = document.getElementById("metrics"), live = document.getElementById("traffic"), saved = document.getElementById("trace");
metricsLink.href = new URL(metricsLink.getAttribute("href"), base);
if (live) {
  followReport();
  followTraffic(listen(new Plots(live)));
}
if (saved) listen(new Plots(saved)).show(savedScene(saved.dataset));
