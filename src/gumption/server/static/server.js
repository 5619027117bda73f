// Calling the server: its token, its refusals, and waiting when it is busy.

export const MAX_BYTES = 1_000_000;

const dialog = document.querySelector("dialog");
const field = dialog.querySelector("input");

dialog.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", field.value.trim());
  dialog.close("given");
});

async function askForToken(wasWrong) {
  dialog.querySelector(".hint").textContent = wasWrong
    ? "That token was not accepted."
    : "It is the value of GUMPTION_TOKEN where the server was started.";
  field.value = dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (!dialog.returnValue) throw new Error("This server does nothing without its token.");
}

/** Show a message under a panel's form. `kind` is "failed", or "spoken" for screen readers only. */
export function say(panel, message, kind = "") {
  const status = panel.querySelector(".status");
  status.className = `status ${kind}`;
  status.textContent = message.charAt(0).toUpperCase() + message.slice(1);
}

/** The response, if it succeeded. Otherwise it throws an error whose message is for the user. */
export async function call(panel, path, options = {}) {
  for (;;) {
    const token = sessionStorage.getItem("token");
    const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
    const response = await fetch(path, { method: "POST", ...options, headers }).catch(() => {
      throw new Error("The server did not answer. Is “gumption serve” still running?");
    });
    if (response.ok) return response;
    if (response.status === 401) {
      await askForToken(Boolean(token));
    } else if (response.status === 503 && response.headers.has("Retry-After")) {
      const seconds = Number(response.headers.get("Retry-After"));
      say(panel, `The server is busy. Trying again in ${seconds} s…`);
      await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    } else {
      const refusal = await response.json().catch(() => ({}));
      const error = new Error(refusal.error ?? `The server answered ${response.status}.`);
      throw Object.assign(error, { status: response.status });
    }
  }
}
