// The picture panes: zoom, pan, window and level, and the overlay. Both panes share one view.

const byId = (id) => document.getElementById(id);
const controls = { overlay: byId("overlay"), opacity: byId("opacity"), window: byId("window"), level: byId("level") };
const [main, second] = [byId("main"), byId("second")];
const view = { zoom: 1, x: 0, y: 0 }; // x and y shift the image from the pane's centre, in CSS pixels
const FULL_WINDOW = 255;
const MID_LEVEL = 127.5;
let pictures = {};

export function show(bitmaps, isNewCase) {
  pictures = bitmaps;
  byId("beside").hidden = !pictures.uncertainty;
  byId("overlay-tools").hidden = !(pictures.overlay || pictures.uncertainty || pictures.mask);
  if (isNewCase) {
    // Otherwise a reader could read a case without knowing that it has an explanation.
    controls.overlay.checked = true;
    controls.opacity.value = Math.max(controls.opacity.valueAsNumber, 0.2);
    reset();
  } else {
    draw();
  }
}

export function reset() {
  Object.assign(view, { zoom: 1, x: 0, y: 0 });
  controls.window.value = FULL_WINDOW;
  controls.level.value = MID_LEVEL;
  draw();
}

export function zoom(factor, x = 0, y = 0) {
  const change = Math.min(40, Math.max(0.25, view.zoom * factor)) / view.zoom;
  Object.assign(view, { zoom: view.zoom * change, x: x + (view.x - x) * change, y: y + (view.y - y) * change });
  draw();
}

export function pan(right, down) {
  view.x += right;
  view.y += down;
  draw();
}

export function adjustWindow(wider, darker) {
  controls.window.valueAsNumber += wider;
  controls.level.valueAsNumber += darker;
  draw();
}

export function adjustOpacity(change) {
  controls.opacity.valueAsNumber += change;
  draw();
}

export function toggleOverlay() {
  controls.overlay.checked = !controls.overlay.checked;
  draw();
}

function draw() {
  if (!pictures.image) return;
  drawPane(main, pictures.overlay);
  if (pictures.uncertainty) drawPane(second, pictures.uncertainty);
}

function drawPane(canvas, layer) {
  const { image, mask } = pictures;
  canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(canvas.clientHeight * devicePixelRatio));
  const scale = view.zoom * Math.min(canvas.width / image.width, canvas.height / image.height);
  const [width, height] = [image.width * scale, image.height * scale];
  const left = (canvas.width - width) / 2 + view.x * devicePixelRatio;
  const top = (canvas.height - height) / 2 + view.y * devicePixelRatio;
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = scale < 0.5 ? "medium" : "low";
  context.drawImage(image, left, top, width, height);
  applyWindow(context);
  if (!controls.overlay.checked) return;
  context.globalAlpha = controls.opacity.valueAsNumber;
  if (layer) context.drawImage(layer, left, top, width, height);
  context.globalAlpha = 1;
  if (mask) context.drawImage(mask, left, top, width, height);
}

function applyWindow(context) {
  const [width, level] = [controls.window.valueAsNumber, controls.level.valueAsNumber];
  if (width === FULL_WINDOW && level === MID_LEVEL) return;
  const table = Uint8ClampedArray.from({ length: 256 }, (_, grey) => ((grey - level) / width + 0.5) * 255);
  const pixels = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  const { data } = pixels;
  for (let at = 0; at < data.length; at += 4) {
    data[at] = table[data[at]];
    data[at + 1] = table[data[at + 1]];
    data[at + 2] = table[data[at + 2]];
  }
  context.putImageData(pixels, 0, 0);
}

for (const canvas of [main, second]) {
  let last;
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    last = event;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId) || event.pointerId !== last.pointerId) return;
    const move = event.shiftKey || event.buttons & 2 ? adjustWindow : pan;
    move(event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const [x, y] = [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
    zoom(Math.exp(-0.002 * event.deltaY), x, y);
  });
}
for (const control of Object.values(controls)) control.addEventListener("input", draw);
byId("reset").addEventListener("click", reset);
addEventListener("resize", draw);
