"use strict";

// A warning in a dialog, which shows while a field has any value but the expected ones.

function showWarnings() {
  for (const warning of all("[data-warns-of]")) {
    const { value } = warning.closest("form").elements[warning.dataset.warnsOf];
    warning.hidden = !value || JSON.parse(warning.dataset.expected).includes(value);
    // A pasted space would not show, and the name would look right.
    const typed = value === value.trim() ? value : `"${value}" (with its spaces)`;
    for (const place of all("[data-typed]", warning)) place.textContent = typed;
    for (const box of all("input", warning)) box.disabled = warning.hidden;
  }
}

addEventListener("input", showWarnings);
addEventListener("dialogopen", showWarnings);

// A button that puts a proposed value into a field.

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-fills]");
  if (!button) return;
  const field = button.form.elements[button.dataset.fills];
  field.value = button.value;
  field.focus();
  showWarnings();
});
