// The file panel. The server reads the file and writes the download; this steps through its rows.

import { MAX_BYTES, call, say } from "./server.js";

const PAGE = 200;
const LONGEST_TEXT = 400;

function element(name, text, className = "") {
  return Object.assign(document.createElement(name), { textContent: text, className });
}

/** `reveal` brings the panel into view, and `inspect` shows the reasoning behind one row. */
export function setUpFiles(panel, reveal, inspect) {
  const find = (selector) => panel.querySelector(selector);
  const form = find("form");
  let file;
  let job;
  let order = { key: "row", sign: 1 };

  function tableRow(row) {
    const text = row.text.length > LONGEST_TEXT ? `${row.text.slice(0, LONGEST_TEXT)}…` : row.text;
    const cells = [element("td", row.row), element("td", ""), element("td", "")];
    if (row.label === "error") {
      cells[1].append(text);
    } else {
      const link = Object.assign(element("button", text), { title: "Show the reasoning" });
      link.addEventListener("click", () => inspect(row));
      cells[1].append(link);
      cells[2].append(element("b", row.percent), element("small", row.label));
    }
    cells[1].append(element("small", row.note));
    const line = element("tr", "", row.label);
    line.append(...cells);
    return line;
  }

  function show() {
    const { key, sign } = order;
    const failed = (row) => row[key] === null; // these stay last either way
    const rows = job.rows.toSorted((a, b) => failed(a) - failed(b) || sign * (a[key] - b[key]));
    const lines = rows.slice(0, job.shown).map((row) => (row.line ??= tableRow(row)));
    const focused = document.activeElement;
    find("tbody").replaceChildren(...lines);
    focused.focus({ preventScroll: true });

    const counts = ["nonsense", "unsure", "sensible", "error"]
      .map((label) => [rows.filter((row) => row.label === label).length, label])
      .filter(([count]) => count)
      .map(([count, label]) => `${count.toLocaleString()} ${label.replace("error", "failed")}`);
    const progress = `${rows.length.toLocaleString()} of ${job.total.toLocaleString()} rows`;
    const finished = rows.length === job.total;
    find("#tally").textContent = [`${job.name}: ${progress}`, ...counts].join(" · ");
    Object.assign(find("progress"), { max: job.total, value: rows.length });
    Object.assign(find("#pause"), { hidden: finished, textContent: job.paused ? "Resume" : "Pause" });
    find("#download").disabled = !finished;
    find("#more").hidden = rows.length <= job.shown;
    find(".result").hidden = false;
  }

  async function proceed(own) {
    if (own.running) return;
    own.running = true;
    try {
      while (own === job && !own.paused && own.rows.length < own.total) {
        const response = await call(panel, `page/files/${own.id}/rows?start=${own.rows.length}`);
        own.rows.push(...(await response.json()).rows);
        if (own !== job) return;
        say(panel, own.rows.length === own.total ? "Finished." : "", "spoken");
        show();
      }
    } catch (error) {
      if (own !== job) return;
      own.paused = true;
      say(panel, error.message, "failed");
      show();
    } finally {
      own.running = false;
    }
  }

  function forget(own) {
    if (own?.id) call(panel, `page/files/${own.id}`, { method: "DELETE", keepalive: true }).catch(() => {});
  }

  async function start() {
    forget(job);
    const own = (job = { name: file.name, rows: [], shown: PAGE });
    const options = Object.fromEntries(["job", "column", "sheet"].map((name) => [name, form[name].value]));
    const suffix = file.name.toLowerCase().match(/(\.[a-z0-9]{1,10})?(\.gz)?$/)[0];
    const advice = `The command line takes a file of any size:
      gumption ${options.job} --input FILE --output results.csv`;
    find(".result").hidden = true;
    find("#again").disabled = false;
    find("#text-heading").textContent = options.job === "answer" ? "Question" : "Statement";
    find("#share-heading").textContent = options.job === "answer" ? "Probability" : "Plausibility";
    if (file.size > MAX_BYTES) {
      say(panel, `This file is larger than the page's limit of 1 MB. ${advice}`, "failed");
      return;
    }
    say(panel, "Reading the file…");
    try {
      const body = await file.arrayBuffer();
      const query = new URLSearchParams({ ...options, suffix });
      Object.assign(own, await (await call(panel, `page/files?${query}`, { body })).json());
    } catch (error) {
      if (own === job) say(panel, error.message + (error.status === 413 ? `. ${advice}` : ""), "failed");
      return;
    }
    if (own !== job) return forget(own);
    say(panel, "");
    show();
    proceed(own);
  }

  async function download() {
    const { id, name, suffix } = job;
    try {
      const response = await call(panel, `page/files/${id}/table`, { method: "GET" });
      const href = URL.createObjectURL(await response.blob());
      const saved = `${name.replace(/(\.[^.]*)?(\.gz)?$/i, "")}-gumption${suffix}`;
      Object.assign(element("a", ""), { href, download: saved }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      say(panel, error.message, "failed");
    }
  }

  function take(files) {
    if (!files.length) return;
    reveal();
    if (files.length > 1) return say(panel, "Drop one file at a time.", "failed");
    [file] = files;
    form.file.value = ""; // so that choosing the same file again counts as a change
    start();
  }

  form.file.addEventListener("change", () => take(form.file.files));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    start();
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      panel.classList.toggle("dragging", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files);
    });
  }
  for (const button of panel.querySelectorAll("th button")) {
    button.addEventListener("click", () => {
      const { key } = button.dataset;
      order = { key, sign: key === order.key ? -order.sign : 1 };
      find("[aria-sort]").removeAttribute("aria-sort");
      button.parentElement.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
      show();
    });
  }
  find("#pause").addEventListener("click", () => {
    job.paused = !job.paused;
    show();
    proceed(job);
  });
  find("#more").addEventListener("click", () => {
    job.shown += PAGE;
    show();
  });
  find("#download").addEventListener("click", download);
  window.addEventListener("pagehide", () => forget(job));
}
