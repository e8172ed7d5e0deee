// Users' text only ever goes into textContent, so it stays text.

const $ = (id) => document.getElementById(id);
const CANNOT_TELL = "<cannot tell>";
const KEYS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];
const SIDE = /^(.*?)(?:^|[ _.-])(a|b|1|2|left|right)$/i;
const tab = crypto.randomUUID();
const form = await (await fetch("form")).json();
const keys = keysFor(form.names);
let question = null; // what the next key answers
let isWaiting = false;
let nRequests = 0;
let timer;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// A key for each choice, or none where the answer is better typed.
function keysFor(names) {
  const initials = names.map((name) => name[0].toLowerCase());
  const areNumbers = names.every((name) => !isNaN(name));
  const fits = (name, at) => KEYS.includes(initials[at]) && !(areNumbers && name.length > 1);
  if (new Set(initials).size === names.length && names.every(fits)) return initials;
  const countsUp = names.length <= 10 && names.every((name, at) => Number(name) === at + 1);
  return names.length > KEYS.length || (areNumbers && !countsUp) ? [] : KEYS.slice(0, names.length);
}

function post(action, body = {}) {
  return fetch(action, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ tab, ...body }),
    keepalive: action === "leave",
  });
}

// Keys are ignored until the reply has come, since they would answer an item that nobody has seen.
async function act(action, body) {
  if (isWaiting) return;
  const number = ++nRequests;
  isWaiting = action !== "view";
  clearTimeout(timer);
  let view;
  try {
    view = await (await post(action, body)).json();
  } catch {
    isWaiting = false;
    return stopped("The review has stopped", "Run the same command to go on.");
  }
  if (number !== nRequests) return;
  isWaiting = false;
  if (action !== "view") {
    warn("refusal", view.refusal);
    $("last").textContent = action === "answer" && !view.refusal ? saved(body.answer) : "";
  }
  show(view);
  timer = setTimeout(() => act("view"), view.is_busy ? 250 : 2000);
}

function saved(answer) {
  return `Saved: ${answer === CANNOT_TELL ? "cannot tell" : [answer].flat().join("; ") || "none"}`;
}

function give(answer) {
  if (question) act("answer", { row: question.row, answer, annotator: $("annotator").value });
}

function warn(id, text) {
  Object.assign($(id), { textContent: text, hidden: !text });
}

function show(view) {
  const isNew = view.question?.row !== question?.row || view.question?.purpose !== question?.purpose;
  question = view.question;
  $("question").hidden = !question;
  $("end").hidden = !!question;
  for (const step of $("steps").children) {
    step.ariaCurrent = step.dataset.step === (question?.purpose ?? "done") ? "step" : null;
  }
  $("undo").disabled = !view.can_undo;
  showProgress(view);
  if (!question) showEnd(view);
  else if (isNew) showItem(view.item);
}

function showItem({ id, fields }) {
  $("item").textContent = id;
  $("bare").hidden = fields.length > 0;
  const stems = fields.map(({ name }) => name.match(SIDE)?.[1]);
  const blocks = fields.map(({ name, text, image }, at) => {
    const isPaired = stems[at] !== undefined && stems.filter((s) => s === stems[at]).length === 2;
    const block = element("div", "", isPaired ? "side" : "");
    const body = image ? Object.assign(element("img"), { src: image, alt: text }) : element("p", text);
    body.dir = "auto";
    block.append(element("h2", name), body);
    return block;
  });
  $("fields").replaceChildren(...blocks);
  if (form.several) for (const button of $("choices").children) button.ariaPressed = "false";
  $("typed").value = "";
  document.activeElement.blur();
  if (!keys.length) $("typed").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showProgress({ progress, history, n_left, n_answered, problem }) {
  $("bound").hidden = !progress.figure;
  $("figure").textContent = progress.figure;
  $("n-left").textContent = `~${n_left.toLocaleString("en")}`;
  $("n-answered").textContent = n_answered.toLocaleString("en");
  $("bar").value = question ? n_answered / (n_answered + n_left) : 1;
  $("left").hidden = $("finish").hidden = $("sentences").hidden = !question;
  $("rules").hidden = question?.purpose !== "audit";
  $("sentences").replaceChildren(...progress.sentences.map((text) => element("p", text)));
  $("table").replaceChildren();
  for (const [at, cells] of progress.table.entries()) {
    $("table").insertRow().append(...cells.map((cell) => element(at ? "td" : "th", cell)));
  }
  warn("problem", problem);
  drawBound(history, progress.goal, question ? n_answered + n_left : 0);
}

// The first bounds are near the worst possible, so the chart shows up to four times the latest.
function drawBound(history, goal, nPlanned) {
  $("chart").toggleAttribute("hidden", !history.length);
  if (!history.length) return;
  const [[first], [last, latest]] = [history[0], history.at(-1)];
  const highest = Math.min(Math.max(...history.map(([, bound]) => bound)), 4 * latest);
  const top = Math.max(highest, 1.3 * goal) || 1;
  const x = (n) => 4 + (252 * (n - first)) / Math.max(Math.max(nPlanned, last) - first, 1);
  const y = (bound) => 89 - (84 * bound) / top;
  $("curve").setAttribute("points", history.map(([n, bound]) => `${x(n)},${y(bound)}`).join(" "));
  $("now").setAttribute("transform", `translate(${x(last)} ${y(latest)})`);
  $("goal").toggleAttribute("hidden", goal === null);
  $("goal").setAttribute("transform", `translate(0 ${y(goal)})`);
}

function showEnd({ outcome, problem, can_go_on }) {
  const [result, ...remarks] = outcome;
  const isFirst = result && $("close").hidden;
  $("result").textContent = result ?? (problem ? "Nothing was written" : "Writing the results…");
  const wrote = `Wrote ${form.files.table} and ${form.files.report}.`;
  $("remarks").replaceChildren(...(result ? [wrote, ...remarks] : []).map((t) => element("p", t)));
  $("end").classList.toggle("good", !!result);
  $("close").hidden = !result;
  $("go-on").hidden = !result || !can_go_on;
  $("retry").hidden = !problem;
  if (isFirst) $("end").focus(); // not a button, which a late Enter would press
}

function stopped(title, advice) {
  clearTimeout(timer);
  nRequests++;
  question = null;
  const section = element("section");
  const kept = `Every answer is saved in ${form.files.gold}. ${advice}`;
  section.append(element("h2", title), element("p", kept));
  document.querySelector("main").replaceChildren(section);
}

function choose(button, name) {
  if (form.several) button.ariaPressed = String(button.ariaPressed !== "true");
  else give(name);
}

function onKey(event) {
  const isTyping = event.target.matches("input");
  if (!question || event.altKey) return;
  if (event.repeat) return event.key === "Enter" ? event.preventDefault() : undefined;
  if (event.target === $("annotator")) {
    if (event.key === "Enter") (keys.length ? $("annotator").blur() : $("typed").focus());
    return event.key === "Enter" ? event.preventDefault() : undefined;
  }
  if (isTyping && event.target.value) return;
  const key = event.key.toLowerCase();
  let button;
  if (event.ctrlKey || event.metaKey) button = key === "z" && $("undo");
  else if (key === "?") button = $("cannot");
  else if (key === "backspace" && !isTyping) button = $("undo");
  else if (key === "enter" && form.several && !event.target.matches("button")) button = $("save");
  else button = $("choices").children[keys.indexOf(key)];
  if (!button) return;
  event.preventDefault();
  button.click();
}

for (const [at, key] of keys.entries()) {
  const button = Object.assign(element("button"), { type: "button" });
  const name = form.names[at];
  button.append(...(key === name.toLowerCase() ? [] : [element("kbd", key)]), element("bdi", name));
  button.onclick = (event) => {
    if (event.detail) button.blur(); // after a click, Enter should save and not press it again
    choose(button, name);
  };
  $("choices").append(button);
}
if (!keys.length) $("names").append(...form.names.map((name) => new Option(name)));
$("typing").hidden = keys.length > 0;
$("save").hidden = keys.length > 0 && !form.several;
$("close").hidden = true;
$("steps").firstElementChild.hidden = !form.teaches;
$("instructions").textContent = `Type ${form.instructions}`;
$("annotator").value = sessionStorage.annotator ?? form.annotator;
$("annotator").oninput = () => (sessionStorage.annotator = $("annotator").value);
$("form").onsubmit = (event) => {
  event.preventDefault();
  const picked = form.names.filter((_, at) => $("choices").children[at]?.ariaPressed === "true");
  if (keys.length) give(picked);
  else if ($("typed").value.trim()) give($("typed").value);
};
$("cannot").onclick = () => give(CANNOT_TELL);
$("undo").onclick = () => act("undo");
$("finish").onclick = $("retry").onclick = () => act("finish");
$("go-on").onclick = () => act("go-on");
$("close").onclick = () => {
  post("close").catch(() => {});
  stopped("The review is closed", "You can close this tab.");
};
addEventListener("keydown", onKey);
addEventListener("pagehide", () => post("leave"));
addEventListener("pageshow", (event) => event.persisted && location.reload());
act("view");
