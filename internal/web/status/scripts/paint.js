// Draws one GPU's traffic on a canvas.

const MARGIN = { left: 30, right: 2, top: 6, bottom: 16 };
const TICK_STEPS = [20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000, 30000], TICK_ROOM = 90;

const plotWidth = canvas => canvas.clientWidth - MARGIN.left - MARGIN.right;

// clockTime gives Unix milliseconds as the time of day in UTC.
const clockTime = (time, decimals) => new Date(time).toISOString().slice(11, decimals ? 20 + decimals : 19);

// paint takes what is in view of one GPU, and what all plots share. clock turns the times into Unix milliseconds.
function paint(canvas, { flows, lineRates, burst }, { from, to, top, clock, cursor, selection, mark }) {
  const { clientWidth: width, clientHeight: height } = canvas, styles = getComputedStyle(canvas), inner = plotWidth(canvas);
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d"), color = name => styles.getPropertyValue(name);
  const x = time => Math.floor(MARGIN.left + clamp((time - from) / (to - from), 0, 1) * inner) + 0.5;
  const y = rate => Math.round(height - MARGIN.bottom - rate / top * (height - MARGIN.top - MARGIN.bottom)) + 0.5;
  const line = (name, x1, y1, x2, y2, dashes = []) => {
    pen.strokeStyle = color(name);
    pen.setLineDash(dashes);
    pen.stroke(new Path2D(`M${x1} ${y1}L${x2} ${y2}`));
    pen.setLineDash([]);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);

  pen.fillStyle = color("--shade");
  for (const { start, end } of [burst, selection].filter(Boolean)) pen.fillRect(x(start), 0, x(end) - x(start), y(0));

  pen.font = `10px ${styles.fontFamily}`;
  pen.fillStyle = color("--muted");
  pen.textAlign = "right";
  for (const rate of [0, top]) pen.fillText(Number(rate.toPrecision(rate < 100 ? 2 : 3)), MARGIN.left - 5, y(rate) + 3);
  pen.textAlign = "center";
  const step = TICK_STEPS.find(step => step / (to - from) * inner >= TICK_ROOM) ?? MINUTE;
  for (let tick = Math.ceil((from + clock) / step) * step; tick <= to + clock; tick += step) {
    const label = clockTime(tick, step < 1000 ? 2 : 0), at = x(tick - clock);
    line("--line", at, y(top), at, y(0) + 3);
    if (Math.min(at, width - at) >= pen.measureText(label).width / 2) pen.fillText(label, at, height - 3);
  }
  line("--line", x(from), y(0), x(to), y(0));

  for (const piece of lineRates.filter(piece => piece.rate <= top)) line("--muted", x(piece.from), y(piece.rate), x(piece.to), y(piece.rate), [4, 4]);
  // The lower flow is drawn last, so that it shows where a pixel holds both.
  for (const i of peakOf(flows[0]) >= peakOf(flows[1]) ? [0, 1] : [1, 0]) {
    pen.strokeStyle = color(DIRECTIONS[i].color);
    pen.stroke(stairs(flows[i], x, y));
  }
  if (mark >= from && mark <= to) line("--critical", x(mark), 0, x(mark), y(0), [2, 2]);
  if (cursor !== undefined) line("--text", x(cursor), y(0), x(cursor), y(top));
}

// stairs holds each rate for the length of its window, and breaks off where nothing was observed.
function stairs(flow, x, y) {
  const path = new Path2D();
  flow.forEach(({ start, end, rate }, i) => {
    if (touches(flow, i - 1)) path.lineTo(x(start), y(rate));
    else path.moveTo(x(start) - 1, y(rate));
    path.lineTo(x(end), y(rate));
  });
  return path;
}
