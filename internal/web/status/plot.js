// Draws each GPU's PCIe traffic. Times are the exporter's milliseconds, rates gigabytes per second.
"use strict";

const plots = (() => {
  const KEPT = 60000, WINDOW = 20;
  // Windows further apart than this have unobserved time between them.
  const GAP = 250;
  // An idle GPU is read once a second, or each direction in turn, and its windows take up to two seconds more to arrive.
  const IDLE_GAP = 2500, IDLE_LASTS = 4500;
  const MARGIN = { left: 26, right: 2, top: 6, bottom: 16 };
  const DIRECTIONS = [{ colour: "--rx", word: "in" }, { colour: "--tx", word: "out" }];
  const [holder, note, spanChoice, pauseButton] = ["plots", "traffic-note", "span", "pause"].map(id => document.getElementById(id));

  // gpus holds, by address and then direction, lists of {end, rate, idle} that are replaced and never changed.
  let live = { started: null, now: 0, receivedAt: Date.now(), gpus: new Map() };
  let paused = null;
  // pointer is where the mouse is over a plot, from 0 to 1.
  let pointer = null;

  function add({ started, now, gpus }) {
    const before = started === live.started ? live.gpus : new Map();
    live = { started, now, receivedAt: Date.now(), gpus: new Map() };
    for (const [address, flows] of Object.entries(gpus)) {
      live.gpus.set(address, flows.map(({ steps, rates, idle = [] }, direction) => {
        let end = 0;
        const arrived = steps.map((step, i) => ({ end: end += step, rate: rates[i] / 1000, idle: idle.includes(i) }));
        const older = point => point.end > now - KEPT && point.end < (arrived[0]?.end ?? Infinity);
        return (before.get(address)?.[direction] ?? []).filter(older).concat(arrived);
      }));
    }
  }

  const current = () => paused ?? { gpus: live.gpus, now: live.now + Date.now() - live.receivedAt };

  function figureFor(address) {
    let figure = [...holder.children].find(f => f.dataset.address === address);
    if (!figure) {
      figure = document.createElement("figure");
      figure.dataset.address = address;
      figure.innerHTML = '<figcaption><b></b><span></span></figcaption><canvas role="img"></canvas>';
    }
    return figure;
  }

  // The sampler delivers once a second, so a short span ends at the newest window instead of in a blank.
  function lastShown({ gpus, now }) {
    const newest = Math.max(...[...gpus.values()].flat().map(points => points.at(-1)?.end ?? 0));
    return now - newest < 2000 ? newest : now;
  }

  function draw() {
    const state = current(), span = spanChoice.value * 1000, to = lastShown(state), from = to - span;
    const rows = state.gpus.size ? [...document.querySelectorAll("#gpus tr[data-address]")] : [];
    const figures = rows.map(row => figureFor(row.dataset.address));
    if (figures.length !== holder.children.length || figures.some((f, i) => f !== holder.children[i])) holder.replaceChildren(...figures);
    note.textContent = rows.length ? "In GB/s. Each point is 20 ms, or a second of an idle GPU; where several share a pixel, the highest shows."
      : "No samples: no GPU answers or offers them, or the pcie_throughput collector is off.";
    const shown = rows.map(({ dataset: { address, name, capacity } }) => ({
      address, name, capacity: capacity / 1e9 || 0,
      idle: isIdle(state.gpus.get(address) ?? [], to),
      flows: (state.gpus.get(address) ?? [[], []]).map(points => points.filter(p => p.end > from && p.end <= to)),
    }));
    // One scale for all, so that GPUs can be compared at a glance.
    const top = Math.max(1, ...shown.flatMap(({ capacity, flows }) => [capacity, ...flows.map(peakOf)]));
    shown.forEach(({ address, name, capacity, idle, flows }, i) => {
      const words = caption(flows, idle, from, span), canvas = figures[i].querySelector("canvas");
      figures[i].querySelector("b").textContent = name || address;
      figures[i].querySelector("span").textContent = words;
      canvas.setAttribute("aria-label", `PCIe traffic of ${name || address}: ${words}`);
      paint(canvas, flows, { capacity, top, from, span });
    });
  }

  const peakOf = points => points.reduce((peak, p) => Math.max(peak, p.rate), 0);

  function isIdle(flows, at) {
    const [latest] = flows.flatMap(points => points.slice(-1)).sort((a, b) => b.end - a.end);
    return latest !== undefined && latest.idle && at - latest.end < IDLE_LASTS;
  }

  function caption(flows, idle, from, span) {
    if (idle && flows.flat().every(p => p.idle)) return "idle";
    if (flows.every(points => !points.length)) return "no samples";
    const at = from + pointer * span, reach = Math.max(WINDOW, span / 500);
    const moment = `${((pointer - 1) * span / 1000).toFixed(2)} s:`;
    const next = flows[0].find(p => p.end >= at);
    if (pointer !== null && next?.idle && next.end - at <= IDLE_GAP) return `${moment} idle`;
    const shown = pointer === null ? flows : flows.map(points => points.filter(p => p.end >= at && p.end < at + reach));
    const rates = shown.map((points, i) => `${points.length ? peakOf(points).toFixed(2) : "–"} ${DIRECTIONS[i].word}`);
    if (pointer !== null) return `${moment} ${rates.join(", ")}`;
    return `${idle ? "idle; " : ""}peak ${rates.join(", ")}`;
  }

  function paint(canvas, flows, { capacity, top, from, span }) {
    const { clientWidth: width, clientHeight: height } = canvas, styles = getComputedStyle(canvas);
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d"), colour = name => styles.getPropertyValue(name);
    const x = time => MARGIN.left + Math.max(0, time - from) / span * (width - MARGIN.left - MARGIN.right);
    const y = rate => Math.round(height - MARGIN.bottom - rate / top * (height - MARGIN.top - MARGIN.bottom)) + 0.5;
    const line = (name, dashes, x1, y1, x2, y2) => {
      pen.strokeStyle = colour(name);
      pen.setLineDash(dashes);
      pen.beginPath();
      pen.moveTo(x1, y1);
      pen.lineTo(x2, y2);
      pen.stroke();
      pen.setLineDash([]);
    };
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `10px ${styles.fontFamily}`;
    pen.fillStyle = colour("--muted");
    pen.textAlign = "right";
    for (const rate of [0, top]) pen.fillText(rate.toFixed(rate && rate < 10 ? 1 : 0), MARGIN.left - 5, y(rate) + 3);
    ["left", "center", "right"].forEach((align, i) => {
      pen.textAlign = align;
      pen.fillText(i === 2 ? "0 s" : `−${span * (2 - i) / 2000} s`, x(from + span * i / 2), height - 3);
    });
    line("--line", [], x(from), y(0), x(from + span), y(0));
    if (capacity) line("--muted", [4, 4], x(from), y(capacity), x(from + span), y(capacity));
    flows.forEach((points, i) => {
      pen.strokeStyle = colour(DIRECTIONS[i].colour);
      pen.stroke(steps(points, x, y));
    });
    if (pointer !== null) line("--text", [], x(from + pointer * span), y(0), x(from + pointer * span), y(top));
  }

  // steps holds each rate for the length of its window, and breaks off where nothing was observed.
  function steps(points, x, y) {
    const path = new Path2D(), column = time => Math.floor(x(time)) + 0.5;
    points.forEach(({ end, rate, idle }, i) => {
      if (i > 0 && end - points[i - 1].end <= (idle ? IDLE_GAP : GAP)) path.lineTo(column(points[i - 1].end), y(rate));
      else path.moveTo(column(end - WINDOW) - 1, y(rate));
      path.lineTo(column(end), y(rate));
    });
    return path;
  }

  function point(event) {
    const over = event.type === "mousemove" && event.target.matches("canvas");
    const share = (event.offsetX - MARGIN.left) / (event.target.clientWidth - MARGIN.left - MARGIN.right);
    pointer = over && share >= 0 && share <= 1 ? share : null;
    draw();
  }

  pauseButton.addEventListener("click", () => {
    paused = paused ? null : current();
    pauseButton.setAttribute("aria-pressed", paused !== null);
    pauseButton.textContent = paused ? "Paused" : "Pause";
    draw();
  });
  spanChoice.addEventListener("change", draw);
  holder.addEventListener("mousemove", point);
  holder.addEventListener("mouseleave", point);
  addEventListener("resize", draw);
  note.textContent = "Loading…";
  return { add, draw };
})();
