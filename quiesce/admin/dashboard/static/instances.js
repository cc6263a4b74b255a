"use strict";

// The filters. The rows and the bulk actions follow the address, so a form that differs from it says so.

function watchFilters(form) {
  const typed = () => String(new URLSearchParams(new FormData(form)));
  form.reset();
  const applied = typed();
  const compare = () => document.body.classList.toggle("unapplied", typed() !== applied);
  addEventListener("input", compare);
  addEventListener("reset", () => setTimeout(compare));
  // After Back, a browser shows what was typed on the way to the next page.
  addEventListener("pageshow", () => form.reset());
}

// Bulk actions. The node counts, and answers with a form that names the instances which it has counted.

async function askAboutBulk(address, body, ifSilent) {
  let response;
  try {
    response = await fetch(address, { method: "POST", body });
  } catch {
    throw new Error(ifSilent);
  }
  const page = parse(await response.text());
  const form = one("form:is([data-count], [data-done])", page);
  if (!form) throw new Error(one("#problem", page)?.textContent ?? `The node answered with the status ${response.status}.`);
  return form;
}

/** Replace the dialog's form with the answer. Meanwhile it is disabled, so that an outdated count cannot be confirmed. */
async function updateBulk(address, body, ifSilent = "The node did not answer.") {
  const old = one("#bulk form");
  const focused = document.activeElement.name;
  old.inert = true;
  try {
    const form = await askAboutBulk(address, body, ifSilent);
    if ("done" in form.dataset) showOutcome(form, old);
    if (!old.isConnected) return;
    old.replaceWith(form);
    (form.elements[focused] ?? form.elements.reason ?? one("[data-close]", form)).focus();
  } catch (error) {
    old.inert = false;
    Object.assign(one(".problem[role=alert]", old), { textContent: error.message, hidden: false });
    if (address !== old.action) one("[type=submit]", old)?.remove();
  }
}

function showOutcome(outcome, count) {
  one(".skips", outcome).append(...all(".skips li", count));
  one(".skips", outcome).after(...all("[data-rest]", count));
  one("[data-cursor]", outcome)?.remove();
  const reload = () => {
    for (const box of all("[data-select], [data-select-all]")) box.checked = false;
    location.reload();
  };
  if (one("#bulk").open) one("#bulk").addEventListener("close", reload);
  else reload();
}

function openBulk(button) {
  const dialog = one("#bulk");
  const body = new URLSearchParams({ csrf: dialog.dataset.csrf, filter: button.dataset.filter });
  if ("ticked" in button.dataset) body.set("ticked", selected().join("/"));
  dialog.replaceChildren(one("#counting").content.cloneNode(true));
  dialog.showModal();
  dispatchEvent(new Event("dialogopen"));
  updateBulk(button.dataset.bulk, body);
}

function countAgain(form, cursor) {
  const body = new URLSearchParams(new FormData(form));
  body.delete("ids");
  if (cursor) body.set("cursor", cursor);
  updateBulk(form.dataset.count, body);
}

addEventListener("click", ({ target }) => {
  if (target.dataset.bulk) openBulk(target);
  if (target.dataset.cursor) countAgain(target.form, target.dataset.cursor);
});

addEventListener("change", ({ target }) => {
  if ("option" in target.dataset) countAgain(target.form);
});

// On the document, so that it comes before the handler of the other dialogs.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.closest("#bulk")) return;
  event.preventDefault();
  event.stopPropagation();
  if (!one("[type=submit]", form)) return;
  const ifSilent = "The node did not answer. Look in the audit log before you try again.";
  updateBulk(form.action, new URLSearchParams(new FormData(form)), ifSilent);
});

addEventListener("DOMContentLoaded", () => {
  if (one("#filters")) watchFilters(one("#filters"));
});
