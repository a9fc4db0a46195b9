// Turns the mouse, fingers, keys and buttons into moves of some Plots.

// These are in pixels: how far a press may stray and be a click, and how far from a burst it may be.
const SLIP = 6, REACH = { mouse: 8, pen: 12, touch: 24 };

const COMMANDS = {
  in: plots => plots.zoom(2), out: plots => plots.zoom(1 / 2), earlier: plots => plots.move(-1 / 4), later: plots => plots.move(1 / 4),
  previous: plots => plots.step(-1), next: plots => plots.step(1), whole: plots => plots.showWhole(), pause: plots => plots.togglePause(),
};
const KEYS = {
  "+": "in", "=": "in", "-": "out", ArrowLeft: "earlier", ArrowRight: "later",
  p: "previous", P: "previous", n: "next", N: "next", 0: "whole", Escape: "whole", " ": "pause",
};

function listen(plots) {
  const on = (type, handle) => plots.holder.addEventListener(type, event => event.target.matches("canvas") && handle(event), { passive: false });
  const shareOf = ({ target, clientX }) => clamp((clientX - target.getBoundingClientRect().left - MARGIN.left) / plotWidth(target), 0, 1);
  const choose = event => plots.choose(event.target.parentElement.dataset.id);
  // presses holds, for each finger or button that is down, the share of the width and the time where it came down, and its share now.
  const presses = new Map();
  let dragged = false;
  const grip = () => presses.forEach(press => Object.assign(press, { began: press.share, time: plots.timeAt(press.share) }));
  const selects = event => event.pointerType === "mouse" && !event.shiftKey;

  on("pointerdown", event => {
    if (event.button !== 0) return;
    event.target.setPointerCapture(event.pointerId);
    presses.set(event.pointerId, { share: shareOf(event) });
    dragged = presses.size > 1;
    // A finger may only be scrolling the page.
    if (event.pointerType === "mouse") plots.hold();
    grip();
  });
  on("pointermove", event => {
    const press = presses.get(event.pointerId), share = shareOf(event);
    if (!press) return plots.point(event.pointerType === "mouse" ? share : null);
    press.share = share;
    dragged ||= Math.abs(share - press.began) * plotWidth(event.target) > SLIP;
    if (!dragged) return;
    if (selects(event)) return plots.point(share, [press.began, share]);
    // The times stay under the fingers.
    const [a, b] = presses.values(), apart = b && Math.abs(b.share - a.share);
    plots.frame(a.time, apart ? Math.abs(b.time - a.time) / apart : plots.view.span, a.share);
  });
  on("pointerup", event => {
    const press = presses.get(event.pointerId);
    if (!presses.delete(event.pointerId)) return;
    choose(event);
    plots.point(null);
    if (!dragged) plots.pick(press.began, (REACH[event.pointerType] ?? REACH.touch) / plotWidth(event.target));
    else if (selects(event)) plots.frame((press.time + plots.timeAt(press.share)) / 2, Math.abs(press.time - plots.timeAt(press.share)));
    grip();
  });
  on("pointercancel", event => presses.delete(event.pointerId));
  on("pointerout", () => plots.point(null));

  // A touchpad's pinch comes as the wheel with Ctrl. The plain wheel is left to scroll the page.
  on("wheel", event => {
    const share = shareOf(event), sideways = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (event.ctrlKey) plots.frame(plots.timeAt(share), plots.view.span * 2 ** clamp(event.deltaY / 50, -1, 1), share);
    else if (sideways) plots.move(sideways / plotWidth(event.target));
    else return;
    event.preventDefault();
  });

  on("focusin", choose);
  on("keydown", event => {
    const command = COMMANDS[KEYS[event.key]];
    if (!command || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    command(plots);
  });
  plots.bar.addEventListener("click", event => COMMANDS[event.target.value]?.(plots));
  return plots;
}
