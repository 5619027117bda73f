// The tabs, and the two forms whose results the server draws.

import { setUpFiles } from "./files.js";
import { call, say } from "./server.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
const [statement, question, file] = document.querySelectorAll("[role=tabpanel]");
const force = document.getElementById("force");
const pending = new Map();

function open(panel) {
  for (const tab of tabs) {
    const own = document.getElementById(tab.getAttribute("aria-controls"));
    own.hidden = own !== panel;
    tab.ariaSelected = String(!own.hidden);
    tab.tabIndex = own.hidden ? -1 : 0;
  }
}

tabs.forEach((tab, place) => {
  tab.addEventListener("click", () => open([statement, question, file][place]));
  tab.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    tabs.at(next % tabs.length).focus();
    tabs.at(next % tabs.length).click();
  });
});

/** Show the server's drawing of a result, and return the result. A newer call replaces it. */
async function draw(panel, path, body) {
  const area = panel.querySelector(".result");
  pending.get(panel)?.abort();
  const { signal } = pending.set(panel, new AbortController()).get(panel);
  area.ariaBusy = "true";
  say(panel, "Thinking…");
  let result;
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await call(panel, path, { body: JSON.stringify(body), headers, signal });
    result = await response.json();
    area.innerHTML = result.html; // drawing/markup.py has escaped all text in it
    say(panel, result.answer ?? `${result.verdict}. ${result.explanation ?? ""}`, "spoken");
  } catch (error) {
    if (signal.aborted) return undefined;
    say(panel, error.message, "failed");
  }
  area.ariaBusy = "false";
  area.hidden = !result;
  if (result) area.querySelector(".g-said").scrollIntoView({ block: "nearest" });
  return result;
}

async function explain(text, forced = false) {
  force.hidden = true;
  const result = await draw(statement, "page/explain", { statements: [text], force: forced });
  force.hidden = result?.explanation !== null;
  force.onclick = () => {
    statement.querySelector(".result").focus();
    explain(text, true);
  };
}

function answer(text, lines) {
  const choices = lines.split("\n").map((line) => line.trim()).filter(Boolean);
  draw(question, "page/answer", { questions: [{ question: text, choices }] });
}

for (const [panel, ask] of [[statement, explain], [question, answer]]) {
  const form = panel.querySelector("form");
  const fields = [...form.querySelectorAll("textarea")];
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    ask(...fields.map((field) => field.value));
  });
  form.addEventListener("keydown", (event) => {
    const sends = event.target === fields[0] ? !event.shiftKey : event.ctrlKey || event.metaKey;
    if (event.key !== "Enter" || event.isComposing || !sends) return;
    event.preventDefault();
    form.requestSubmit();
  });
  for (const example of form.querySelectorAll(".examples button")) {
    example.addEventListener("click", () => {
      fields[0].value = example.textContent;
      if (fields[1]) fields[1].value = example.dataset.choices ?? "";
      form.requestSubmit();
    });
  }
}

setUpFiles(file, () => open(file), (row) => {
  const panel = row.choices ? question : statement;
  const fields = panel.querySelectorAll("textarea");
  fields[0].value = row.text;
  if (row.choices) fields[1].value = row.choices.join("\n");
  open(panel);
  fields[0].focus();
  panel.querySelector("form").requestSubmit();
});
