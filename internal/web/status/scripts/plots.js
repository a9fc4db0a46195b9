// The plots of a section: one for each GPU, all on the same stretch of time.

const SHORTEST_SPAN = 200;
// An idle GPU's windows take up to two seconds to arrive.
const IDLE_LASTS = IDLE_GAP + 2000;
const HELP = "In GB/s and UTC; a point is 20 ms, or a second of an idle GPU. Click or tap a burst to measure it. Drag across a stretch, or pinch, to zoom. " +
  "Keys: + and − zoom, ← and → move, P and N go from burst to burst, 0 shows it all.";

class Plots {
  // A scene is {from, to, clock, mark, gpus}, and each of its GPUs {id, name, flows, lineRates}. Neither is ever changed.
  #latest = { from: 0, to: MINUTE, clock: 0, gpus: [] };
  // #paused is the scene that is held still, and #end where the view ends in it.
  #paused = null;
  #end = 0;
  #span = Infinity;
  // #burst is the one that is measured, in the plot of #chosen.
  #burst = null;
  #chosen = null;
  // #focused is set once the user has chosen a plot. Until then the bursts of all GPUs are one series.
  #focused = false;
  #pointer = null;
  #selection = null;
  #drawing = false;

  constructor(section) {
    this.holder = section.querySelector(".plots");
    this.note = section.querySelector(".plots-note");
    this.bar = section.querySelector(".bar");
    this.pauseButton = section.querySelector("[value=pause]");
    this.note.textContent = "Loading…";
    addEventListener("resize", () => this.#redraw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#redraw());
  }

  show(scene) {
    this.#latest = scene;
    if (!this.#paused) this.#redraw();
  }

  get #scene() { return this.#paused ?? this.#latest; }

  get view() {
    const { from, to } = this.#scene, span = Math.min(this.#span, to - from);
    const end = this.#paused ? clamp(this.#end, from + span, to) : to;
    return { from: end - span, to: end, span };
  }

  timeAt(share) { return this.view.from + share * this.view.span; }

  // hold keeps the minute from moving on while it is studied.
  hold() {
    if (!this.#paused) [this.#end, this.#paused] = [this.#latest.to, this.#latest];
    this.#redraw();
  }

  togglePause() {
    if (!this.#paused) return this.hold();
    this.#paused = null;
    this.showWhole();
  }

  showWhole() {
    [this.#span, this.#burst] = [Infinity, null];
    this.#redraw();
  }

  // frame shows a span, with a time at some share of the width.
  frame(time, span, share = 0.5) {
    this.hold();
    this.#span = Math.max(span, SHORTEST_SPAN);
    this.#end = time + (1 - share) * this.#span;
  }

  // zoom stays on the measured burst, or else on the middle. Live plots go on, and so keep their end.
  zoom(factor) {
    const { from, to, span } = this.view, burst = this.#burst;
    if (this.#paused || !this.pauseButton) {
      return this.frame(burst && burst.end > from && burst.start < to ? (burst.start + burst.end) / 2 : this.timeAt(0.5), span / factor);
    }
    this.#span = Math.max(span / factor, SHORTEST_SPAN);
    this.#redraw();
  }

  move(share) { this.frame(this.timeAt(0.5 + share), this.view.span); }

  choose(id) {
    this.#focused = true;
    if (id !== this.#chosen) [this.#chosen, this.#burst] = [id, null];
    this.#redraw();
  }

  get #chosenGPU() { return this.#scene.gpus.find(gpu => gpu.id === this.#chosen) ?? this.#scene.gpus[0]; }

  // pick measures the burst at some share of the width, or zooms in there if there is none.
  pick(share, reach) {
    const time = this.timeAt(share), { span } = this.view;
    const burst = burstNear(burstsOf(this.#chosenGPU.flows), time, reach * span);
    if (burst) return this.#measure(burst);
    this.#burst = null;
    this.frame(time, span / 4);
  }

  // step goes to the next burst, or with -1 to the one before. With none measured, it starts from the edge of the view.
  step(direction) {
    const gpus = this.#focused ? [this.#chosenGPU] : this.#scene.gpus, { from, to } = this.view, current = this.#burst;
    const bursts = gpus.flatMap(({ id, flows }) => burstsOf(flows).map(burst => ({ ...burst, id }))).sort((a, b) => a.start - b.start);
    const at = bursts.findIndex(b => b.id === this.#chosen && b.start === current?.start && b.end === current.end && b.direction === current.direction);
    const burst = at >= 0 ? bursts[at + direction] : direction > 0 ? bursts.find(b => b.end > from) : bursts.findLast(b => b.start < to);
    if (!burst) return;
    this.#chosen = burst.id;
    this.#measure(burst);
  }

  #measure(burst) {
    [this.#burst, this.#pointer] = [burst, null];
    this.frame((burst.start + burst.end) / 2, Math.max(3 * (burst.end - burst.start), 2 * SHORTEST_SPAN));
  }

  // point takes where the mouse is as a share of the width, and the two shares that it has been dragged between. Either may be null.
  point(share, selection = null) {
    [this.#pointer, this.#selection] = [share, selection];
    this.#redraw();
  }

  #redraw() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      this.#draw();
    });
  }

  #draw() {
    const { gpus, clock, mark } = this.#scene, { from, to, span } = this.view, figures = this.#figuresFor(gpus);
    this.#showControls(gpus.length > 0);
    const shown = gpus.map(gpu => ({
      flows: gpu.flows.map(flow => between(flow, from, to)),
      lineRates: gpu.lineRates.filter(line => line.to > from && line.from < to),
      burst: gpu === this.#chosenGPU ? this.#burst : null,
    }));
    // One scale for all, so that GPUs can be compared at a glance. Close up, low traffic is not left flat under the line rate.
    const peak = Math.max(0, ...shown.flatMap(gpu => gpu.flows.map(peakOf))), lineRate = Math.max(0, ...shown.map(gpu => peakOf(gpu.lineRates)));
    const top = Math.max(0.1, span < MINUTE && peak < lineRate / 5 ? peak : Math.max(peak, lineRate));
    const cursor = this.#pointer === null ? undefined : this.timeAt(this.#pointer);
    const [start, end] = this.#selection?.map(share => this.timeAt(share)) ?? [];
    gpus.forEach((gpu, i) => {
      const [name, rates, canvas, measured] = figures[i].querySelectorAll("b, span, canvas, output"), { flows, burst } = shown[i];
      name.textContent = gpu.name;
      rates.textContent = cursor === undefined ? summarize(flows, isIdle(gpu.flows, to)) : `${clockTime(cursor + clock, 2)}: ${ratesAt(flows, cursor, span / plotWidth(canvas))}`;
      const measurement = burst ? describeBurst(burst, gpu.lineRates) : "";
      if (measured.textContent !== measurement) measured.textContent = measurement; // a screen reader speaks each change
      canvas.setAttribute("aria-label", `PCIe traffic of ${gpu.name} from ${clockTime(from + clock, 3)} to ${clockTime(to + clock, 3)}`);
      paint(canvas, shown[i], { from, to, top, clock, cursor, mark, selection: this.#selection && { start, end } });
    });
  }

  #showControls(hasPlots) {
    const help = hasPlots ? HELP : "No samples: no GPU answers or offers them, or the pcie_throughput collector is off.";
    if (this.note.textContent !== help) this.note.textContent = help;
    this.bar.hidden = !hasPlots;
    const pause = this.pauseButton, word = this.#paused ? "Go live" : "Pause";
    pause?.classList.toggle("paused", this.#paused !== null);
    if (pause && pause.textContent !== word) pause.textContent = word;
  }

  #figuresFor(gpus) {
    const had = [...this.holder.children];
    const figures = gpus.map(({ id }) => {
      let figure = had.find(figure => figure.dataset.id === id);
      if (!figure) {
        figure = document.createElement("figure");
        figure.dataset.id = id;
        figure.innerHTML = '<figcaption><b></b><span></span></figcaption><canvas role="img" tabindex="0"></canvas><output></output>';
      }
      return figure;
    });
    if (figures.length !== had.length || figures.some((figure, i) => figure !== had[i])) this.holder.replaceChildren(...figures);
    return figures;
  }
}

function isIdle(flows, at) {
  const latest = flows.flatMap(flow => between(flow, at - IDLE_LASTS, at).slice(-1));
  return latest.length > 0 && latest.every(w => w.idle);
}

const peaks = flows => flows.map((flow, i) => `${flow.length ? peakOf(flow).toFixed(2) : "–"} ${DIRECTIONS[i].word}`).join(", ");

function summarize(flows, idle) {
  if (idle && flows.flat().every(w => w.idle)) return "idle";
  if (flows.every(flow => !flow.length)) return "no samples";
  return `${idle ? "idle; " : ""}peak ${peaks(flows)}`;
}

// ratesAt gives the highest of the windows that share a pixel, as the plot does.
function ratesAt(flows, time, pixel) {
  const under = flows.map(flow => between(flow, time - pixel / 2, time + pixel / 2));
  return under.flat().length && under.flat().every(w => w.idle) ? "idle" : peaks(under);
}
