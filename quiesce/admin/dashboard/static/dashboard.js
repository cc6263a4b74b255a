"use strict";

const NOTICE_TIME = 10000;
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const selected = () => all("[data-select]:checked").map((box) => box.value);

/** A preference that outlasts the page. With `value`, it is set first. */
function remembered(name, value) {
  try {
    if (value) localStorage.setItem(`quiesce-${name}`, value);
    return localStorage.getItem(`quiesce-${name}`);
  } catch {
    return value; // The browser forbids storage.
  }
}

// Theme. It is set before the first paint, which is why this script is not deferred.

function switchTheme() {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = remembered("theme", isDark ? "light" : "dark");
}

document.documentElement.dataset.theme = remembered("theme") ?? "";

// Dialogs

function openDialog(button) {
  const dialog = document.getElementById(button.dataset.open);
  const form = one("form", dialog);
  form.reset();
  one(".problem", form).hidden = true;
  for (const [name, value] of Object.entries(JSON.parse(button.dataset.fields))) {
    if (form.elements[name]) form.elements[name].value = value;
    for (const place of all(`[data-shows="${name}"]`, form)) place.textContent = value;
  }
  dialog.showModal();
  dispatchEvent(new Event("dialogopen"));
  one("input:not([type=hidden], [type=checkbox])", form)?.focus();
}

/** A refusal is shown in the dialog, where what was typed is still there to correct. */
async function submitDialog(form) {
  const body = new URLSearchParams(new FormData(form));
  const [button, problem] = [one("[type=submit]", form), one(".problem", form)];
  button.disabled = true;
  try {
    const response = await fetch(form.action, { method: "POST", body, redirect: "manual" });
    if (response.type === "opaqueredirect") {
      return form.dataset.then ? location.assign(form.dataset.then) : location.reload();
    }
    const told = one("#problem", parse(await response.text()));
    problem.textContent = told?.textContent ?? `The node answered with the status ${response.status}.`;
  } catch {
    problem.textContent = "The node did not answer. Look in the audit log before you try again.";
  }
  problem.hidden = button.disabled = false;
}

// A fragment reaches no server, so a token in it appears in no access log.
function logInFromLink() {
  const [form, token] = [one("#login"), new URLSearchParams(location.hash.slice(1)).get("token")];
  if (!form || !token) return;
  history.replaceState(null, "", location.pathname + location.search);
  form.elements.token.value = token;
  form.submit();
}

addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.open) openDialog(button);
  if ("close" in button.dataset) button.closest("dialog").close();
  if (button.id === "theme") switchTheme();
});

addEventListener("change", ({ target }) => {
  if ("selectAll" in target.dataset) for (const box of all("[data-select]")) box.checked = target.checked;
  for (const place of all("[data-selected]")) place.textContent = selected().length;
});

addEventListener("submit", (event) => {
  if (!event.target.closest("dialog")) return;
  event.preventDefault();
  submitDialog(event.target);
});

addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select") || !one("[data-search]")) return;
  event.preventDefault();
  all("[data-search]").at(-1).focus(); // A page's own search comes before that of the instances.
});

addEventListener("hashchange", logInFromLink);
addEventListener("DOMContentLoaded", () => {
  logInFromLink();
  setTimeout(() => one(".notice")?.remove(), NOTICE_TIME);
});
