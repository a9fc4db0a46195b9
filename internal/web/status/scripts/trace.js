// A GPU's PCIe traffic as data. Times are milliseconds, rates gigabytes per second.
// A flow is the windows of one direction, oldest first, each {start, end, rate, idle}.

const MINUTE = 60000, WINDOW = 20;
// Windows further apart than this have unobserved time between them. An idle GPU is read once a second, or each direction in turn.
const GAP = 250, IDLE_GAP = 2500;
const DIRECTIONS = [{ color: "--rx", word: "in" }, { color: "--tx", word: "out" }];

// extend puts the windows that the server sent in place of a flow's own from that time on.
function extend(flow, { steps, rates, idle = [] }) {
  const extended = steps.length ? flow.filter(w => w.end < steps[0]) : [...flow], idles = new Set(idle);
  let end = 0;
  steps.forEach((step, i) => {
    end += step;
    const previous = extended.at(-1)?.end ?? -Infinity, follows = end - previous <= (idles.has(i) ? IDLE_GAP : GAP);
    extended.push({ start: follows ? previous : end - WINDOW, end, rate: rates[i] / 1000, idle: idles.has(i) });
  });
  return extended;
}

const between = (flow, from, to) => flow.filter(w => w.end > from && w.start < to);
const peakOf = windows => windows.reduce((peak, w) => Math.max(peak, w.rate), 0);
const lastEnd = flows => Math.max(...flows.map(flow => flow.at(-1)?.end ?? -Infinity));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// believable leaves out of the line rates, each {from, to, rate}, the time in which more flowed: the link had sped up between two readings.
function believable(lineRates, flows) {
  return lineRates.flatMap(({ from, to, rate }) => {
    const over = flows.flatMap(flow => between(flow, from, to).filter(w => w.rate > rate * 1.01)).sort((a, b) => a.start - b.start);
    const starts = [from, ...over.map(w => w.end)], ends = [...over.map(w => w.start), to];
    return starts.map((start, i) => ({ from: start, to: ends[i], rate })).filter(piece => piece.to > piece.from);
  });
}
