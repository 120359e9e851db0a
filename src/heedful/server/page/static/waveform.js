// The last seconds of sound on the line, as bars. It stands still while nobody is on the line.
const STEP_MS = 40, BAR = 3, GAP = 2, KEPT = 400;

// `now` gives who is making sound and how loud it is, or nothing.
export function showWaveform(canvas, now) {
  const still = matchMedia("(prefers-reduced-motion: reduce)");
  let bars = [], drawn = bars;

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas, style = getComputedStyle(canvas);
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    drawn = bars;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    for (let back = 1; back * (BAR + GAP) <= width; back++) {
      const { who, level } = bars.at(-back) ?? { who: "edge", level: 0 };
      const tall = Math.max(BAR, height * Math.min(1, 4 * level) ** 0.7);
      pen.fillStyle = style.getPropertyValue(`--${who}`);
      pen.beginPath();
      pen.roundRect(width - back * (BAR + GAP), (height - tall) / 2, BAR, tall, BAR);
      pen.fill();
    }
  }

  setInterval(() => {
    const bar = now();
    if (bar) bars = [...bars.slice(-KEPT), bar];
    if (bars !== drawn && !(bar && still.matches)) draw(); // with reduced motion, only once the sound is over
  }, STEP_MS);
  new ResizeObserver(draw).observe(canvas);
  return function clear() {
    bars = [];
    draw();
  };
}
