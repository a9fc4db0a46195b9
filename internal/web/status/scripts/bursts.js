// Finds and measures the bursts of a GPU's traffic.

// A rise is noise if it is under this rate, this share of the flow's usual level, or this share of its peak.
const NOISE = { rate: 0.05, ofBase: 0.25, ofPeak: 0.05 };

// burstsOf returns those of both directions in order of time, each {direction, start, end, height, length, gigabytes, cut, resolved}.
function burstsOf(flows) {
  return flows.flatMap((flow, direction) => findBursts(flow).map(burst => ({ ...burst, direction }))).sort((a, b) => a.start - b.start);
}

// A burst is a run of windows that stay above half its rise over the level that the flow keeps nine tenths of the time.
function findBursts(flow) {
  if (!flow.length) return [];
  const highestFirst = [...flow.keys()].sort((a, b) => flow[b].rate - flow[a].rate);
  const base = flow[highestFirst[Math.floor(flow.length * 0.9)]].rate;
  const floor = base + Math.max(NOISE.rate, base * NOISE.ofBase, peakOf(flow) * NOISE.ofPeak);
  const bursts = [], taken = new Set();
  for (const peak of highestFirst.filter(i => flow[i].rate > floor)) {
    if (taken.has(peak)) continue;
    const half = (base + flow[peak].rate) / 2;
    let first = peak, last = peak;
    while (touches(flow, first - 1) && flow[first - 1].rate >= half) first--;
    while (touches(flow, last) && flow[last + 1].rate >= half) last++;
    const before = taken.size;
    for (let i = first; i <= last; i++) taken.add(i);
    const added = taken.size - before, isEdgeOfAnother = added <= 2 && added <= last - first;
    if (!isEdgeOfAnother) bursts.push(measure(flow, first, last, base, flow[peak].rate));
  }
  return bursts;
}

// touches reports whether a window and the next have no unobserved time between them.
const touches = (flow, i) => i >= 0 && i + 1 < flow.length && flow[i].end === flow[i + 1].start;

// A burst begins and ends within a window, so those at its edges count by how full they are. It is cut if an edge was not observed.
function measure(flow, first, last, base, level) {
  const outer = [touches(flow, first - 1) ? first - 1 : first, touches(flow, last) ? last + 1 : last];
  let length = 0, gigabytes = 0, filled = 0;
  for (let i = outer[0]; i <= outer[1]; i++) {
    const { start, end, rate, idle } = flow[i], inside = i > first && i < last;
    const fill = idle ? 0 : inside ? 1 : clamp((rate - base) / (level - base), 0, 1);
    length += fill * (end - start);
    if (fill > NOISE.ofPeak) filled++;
    gigabytes += ((rate - base) + fill * base) * (idle ? 0 : end - start) / 1000;
  }
  const cut = outer[0] === first || outer[1] === last || flow[outer[0]].idle;
  // Only in three windows or more is it sure to have filled one. Otherwise it may have been higher and shorter.
  const resolved = filled >= 3, start = flow[first].start, end = flow[last].end;
  return { start, end, height: peakOf(flow.slice(first, last + 1)), length, gigabytes, cut, resolved };
}

// burstNear weighs the height of those within reach of a time by how near they are.
function burstNear(bursts, time, reach) {
  const distance = burst => Math.max(0, burst.start - time, time - burst.end);
  const merit = burst => burst.height * (1 - distance(burst) / reach);
  return bursts.filter(burst => distance(burst) < reach).sort((a, b) => merit(b) - merit(a) || a.length - b.length)[0];
}

function describeBurst({ direction, start, end, height, length, gigabytes, cut, resolved }, lineRates) {
  const time = length < 1000 ? `${Math.round(length)} ms` : `${(length / 1000).toFixed(2)} s`;
  const lasted = cut ? `at least ${time}` : resolved ? time : `up to ${time}`;
  const line = lineRates.find(line => line.from <= start && end <= line.to);
  return `burst ${DIRECTIONS[direction].word}: ${resolved ? "" : "at least "}${height.toFixed(2)} GB/s for ${lasted}, ${Number(gigabytes.toPrecision(3))} GB` +
    (line ? `, ${Math.round(100 * height / line.rate)} % of the line rate` : "");
}
