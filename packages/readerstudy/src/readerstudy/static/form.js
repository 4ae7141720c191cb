// The questions. A key answers the active question, and the next unanswered one becomes active.

const container = document.getElementById("questions");
let questions = [];
let active = 0;
export let given = {};

// Text always goes in as text, never as markup.
export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function ask(newQuestions) {
  [questions, given, active] = [newQuestions, {}, 0];
  container.replaceChildren(...questions.map(build));
  refresh();
}

export function isComplete() {
  return questions.every(({ name }) => Object.hasOwn(given, name));
}

export function answerByKey(key) {
  const option = questions[active]?.options.find((candidate) => candidate.key === key);
  if (option) choose(active, option.value);
  return Boolean(option);
}

export function back() {
  active = Math.max(0, active - 1);
  refresh();
}

function choose(at, value) {
  given[questions[at].name] = value;
  const unanswered = questions.findIndex(({ name }) => !Object.hasOwn(given, name));
  active = unanswered < 0 ? Math.min(at + 1, questions.length - 1) : unanswered;
  refresh();
}

function build(question, at) {
  const [block, options] = [element("div", "", "question"), element("div", "", "options")];
  Object.assign(block, { role: "group", ariaLabel: question.text });
  for (const { value, label, key } of question.options) {
    const button = Object.assign(element("button"), { type: "button", value });
    button.append(element("kbd", key), element("span", label));
    button.addEventListener("click", () => choose(at, value));
    options.append(button);
  }
  block.append(element("p", question.text), options);
  return block;
}

function refresh() {
  questions.forEach(({ name }, at) => {
    container.children[at].classList.toggle("active", at === active);
    for (const button of container.children[at].querySelectorAll("button")) {
      button.setAttribute("aria-pressed", given[name] === Number(button.value));
    }
  });
}
