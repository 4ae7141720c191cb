// Shows the screen that the server names, and sends its answers. The server alone knows where the reader stands.

import * as form from "./form.js";
import * as stage from "./stage.js";

const byId = (id) => document.getElementById(id);
const [help, comment] = [byId("help"), byId("comment")];
const TIMEOUT_MS = 30000;
const bitmaps = new Map(); // address -> promise of a picture: this case's and the next one's
let state = {};
let busy = false;

// Counts while the case can be seen: not behind the help, and not in a hidden tab.
const clock = {
  total: 0,
  since: null,
  update() {
    const now = performance.now();
    this.total += this.since === null ? 0 : now - this.since;
    this.since = document.hidden || help.open || busy ? null : now;
    return this.total / 1000;
  },
};

async function request(address, options = {}) {
  const response = await fetch(address, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(detail), { status: response.status });
}

function picture(address) {
  if (!bitmaps.has(address)) {
    const loading = request(address).then((response) => response.blob()).then((blob) => createImageBitmap(blob));
    loading.catch(() => bitmaps.delete(address));
    bitmaps.set(address, loading);
  }
  return bitmaps.get(address);
}

function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: !text });
}

// Nothing changes on the page until every picture is there, so a question never stands beside the wrong image.
async function present(response) {
  const next = await response.json();
  const roles = Object.entries(next.pictures ?? {});
  const loaded = await Promise.all(roles.map(async ([role, address]) => [role, await picture(address)]));
  const previous = state;
  state = next;
  say("");
  document.title = byId("title").textContent = state.title;
  Object.assign(byId("progress"), { max: state.cases, value: state.finished ? state.cases : state.case - 1 });
  byId("reading").hidden = byId("help-button").hidden = state.finished;
  byId("finished").hidden = !state.finished;
  byId("place").textContent = state.finished ? "" : `${state.phase}: case ${state.case} of ${state.cases}`;
  if (!state.finished) presentCase(Object.fromEntries(loaded), previous);
}

function presentCase(pictures, previous) {
  byId("phase").textContent = state.phase;
  byId("instructions").textContent = state.instructions;
  byId("text").textContent = state.text;
  const facts = state.facts.flatMap(([name, value]) => [form.element("dt", name), form.element("dd", value)]);
  byId("facts").replaceChildren(...facts);
  comment.value = "";
  byId("text").scrollTop = byId("form").scrollTop = 0;
  document.activeElement.blur();
  form.ask(state.questions);
  stage.show(pictures, state.case !== previous.case);
  clock.total = 0;
  if (state.phase !== previous.phase) help.showModal();
  const wanted = [...Object.values(state.pictures), ...state.ahead];
  for (const address of bitmaps.keys()) if (!wanted.includes(address)) bitmaps.delete(address);
  state.ahead.forEach(picture);
}

async function whileBusy(work, advice) {
  byId("next").disabled = busy = true;
  const seconds = clock.update();
  try {
    await work(seconds);
  } catch (error) {
    say(`${error.status ? error.message : "The server cannot be reached."} ${advice}`);
  } finally {
    byId("next").disabled = busy = false;
    clock.update();
    document.body.dataset.position = state.position;
  }
}

// Sending an answer twice is safe, so after any failure the reader only tries again.
async function send(seconds) {
  const body = JSON.stringify({ position: state.position, given: form.given, comment: comment.value, seconds });
  try {
    await present(await request("answer", { method: "POST", body, headers: { "Content-Type": "application/json" } }));
  } catch (error) {
    if (error.status !== 409) throw error;
    await present(await request("state"));
    say(error.message);
  }
}

function submit() {
  if (busy) return;
  if (form.isComplete()) whileBusy(send, "Your answer is still on this page: press Enter to try again.");
  else say("Please answer every question first.");
}

function openHelp() {
  help.showModal();
  clock.update();
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = {
  enter: (event) => event.repeat || submit(),
  backspace: form.back,
  o: stage.toggleOverlay,
  r: stage.reset,
  c: () => comment.focus(),
  "?": openHelp,
  "+": () => stage.zoom(1.25),
  "=": () => stage.zoom(1.25),
  "-": () => stage.zoom(0.8),
  "[": () => stage.adjustOpacity(-0.1),
  "]": () => stage.adjustOpacity(0.1),
};

// Whether the key was a shortcut.
function press(event) {
  const key = event.key.toLowerCase();
  if (event.target === comment) {
    if (key === "escape") comment.blur();
    else if (key === "enter" && (event.ctrlKey || event.metaKey)) submit();
    else return false;
  } else if (event.metaKey || event.ctrlKey !== event.altKey) {
    return false; // the browser's own; both together are AltGr, which many keyboards need for brackets
  } else if (event.key in ARROWS) {
    if (event.target.type === "range") return false;
    const [right, down] = ARROWS[event.key];
    if (event.shiftKey) stage.adjustWindow(10 * right, 10 * down);
    else stage.pan(40 * right, 40 * down);
  } else if (key in KEYS) {
    KEYS[key](event);
  } else {
    return !busy && !event.repeat && form.answerByKey(key);
  }
  return true;
}

addEventListener("keydown", (event) => {
  if (help.open) {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  } else if (state.pictures && press(event)) {
    event.preventDefault();
  }
});
byId("form").addEventListener("submit", (event) => event.preventDefault());
byId("next").addEventListener("click", (event) => event.detail > 1 || submit()); // a double click is one
byId("help-button").addEventListener("click", openHelp);
byId("close").addEventListener("click", () => help.close());
help.addEventListener("close", () => clock.update());
document.addEventListener("visibilitychange", () => clock.update());
whileBusy(async () => present(await request("state")), "Reload the page to try again.");
