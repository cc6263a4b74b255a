"use strict";

// Keeps the page current, and says so when it is not. Requests are short, so that none holds up a drain.

const POLL_INTERVAL = 2000;
const LONGEST_POLL_INTERVAL = 5000;
const POLL_TIMEOUT = 20000;
const TIME_TO_ANSWER = 3000;
const CHECK_INTERVAL = 250;
const NO_ANSWER = "The node does not answer";

const live = {
  isOn: remembered("live") !== "off",
  isPolling: false,
  timer: 0,
  hold: "",
  resumedAt: -Infinity,
  failure: "",
  freshUntil: [],
};

/** Make `old` match `fresh` in place, which keeps scrolling and whatever is unfolded. */
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    const isKept = name === "open" || (name === "tabindex" && old === document.activeElement);
    if (!isKept && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.dataset?.open ?? node.getAttribute?.("id")}`;
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let match = next;
    while (match && identity(match) !== identity(child)) match = child.tagName ? match.nextSibling : null;
    if (!match) {
      old.insertBefore(child, next);
      continue;
    }
    while (next !== match) next = drop(next);
    next = match.nextSibling;
    morph(match, child);
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/** What a control does, and to what. An update may move a control, or reuse its element for another. */
function purpose(element) {
  const does = ["id", "href", "name", "data-open"].map((name) => element.getAttribute(name));
  const owner = element.closest("[data-key]")?.dataset.key ?? element.dataset.fields;
  return JSON.stringify([element.tagName, ...does, owner]);
}

/** Run `update`, and leave the focus on the same control or, if that is gone, on the nearest thing around it. */
function keepingFocus(update) {
  const focused = document.activeElement;
  const region = focused?.closest("[data-live]");
  if (!region || one("dialog[open]")) return update();
  const wanted = purpose(focused);
  const around = [];
  for (let element = focused.parentElement; element; element = element.parentElement) around.push(element);
  update();
  if (focused === document.activeElement && purpose(focused) === wanted) return;
  const same = all(focused.tagName, region).find((element) => purpose(element) === wanted);
  const target = same ?? around.find((element) => element.isConnected);
  if (!same || same.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

/** Why the page must not change just now, if it must not. */
function holdOnUpdates() {
  if (!live.isOn) return "Live updates are off";
  if (selected().length) return "Updates wait while rows are ticked";
  const selection = getSelection();
  const isCopying = !selection.isCollapsed && !one("dialog[open]")?.contains(selection.anchorNode);
  if (isCopying) return "Updates wait while text is selected";
  return document.hidden ? "Updates wait while the tab is hidden" : "";
}

// The first stands still while the machine sleeps, and the second can be set back.
const clocks = () => [performance.now(), Date.now()];

function noteUpdate(nextPollIn) {
  live.freshUntil = clocks().map((now) => now + nextPollIn + TIME_TO_ANSWER);
}

/** The page's age decides, so that no cause of missing updates can be overlooked. */
function showLiveness() {
  const [earlierHold, hold] = [live.hold, holdOnUpdates()];
  live.hold = hold;
  if (earlierHold && !hold) {
    live.resumedAt = performance.now();
    poll();
  }
  const excuse = hold || (performance.now() < live.resumedAt + TIME_TO_ANSWER ? "An update is on its way" : "");
  const isStale = Boolean(live.failure) || clocks().some((now, index) => now > live.freshUntil[index]);
  const isFailing = isStale && Boolean(live.failure || !excuse);
  document.documentElement.dataset.stale = isFailing ? "failing" : isStale ? "held" : "";

  const button = one("#live");
  const state = !live.isOn ? "Not live" : isFailing ? "Offline" : hold ? "Held" : "Live";
  if (button.dataset.state !== state) button.textContent = button.dataset.state = state;
  button.setAttribute("aria-pressed", live.isOn);

  const [cause, readAt] = [live.failure || excuse || NO_ANSWER, `${one("#read-at").dateTime.slice(11, 19)} UTC`];
  setText(one("#stale"), isStale ? `${cause}, so this page is out of date. It is from ${readAt}.` : "");
  setText(one("#stale-verdict"), isStale ? `Out of date. This was the verdict at ${readAt}:` : "");
  one("#stale").togglePopover(isStale);
}

/** Only a change is written, since a screen reader repeats an alert each time. */
function setText(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

/** Fetch the page and show it. Returns whether it was shown, and throws with the cause if there is none to show. */
async function refresh() {
  const options = { headers: { "X-Quiesce-Poll": "1" }, redirect: "manual", signal: AbortSignal.timeout(POLL_TIMEOUT) };
  const response = await fetch(location.href, options);
  const mayReload = () => !holdOnUpdates() && !one("dialog[open]");
  if (response.type === "opaqueredirect") {
    if (mayReload()) location.reload();
    throw new Error("no login", { cause: "Your login has ended" });
  }
  const page = parse(await response.text());
  if (!one("#content", page)) {
    const problem = one("#problem", page)?.textContent;
    throw new Error("no page", { cause: problem ? `Your login is not accepted (${problem})` : NO_ANSWER });
  }
  if (holdOnUpdates()) {
    if (response.status === 503) throw new Error("no data", { cause: "The database is away" });
    return false;
  }
  if (one(".filters", page) && !one(".filters") && mayReload()) location.reload(); // It was an error page until now.
  keepingFocus(() => {
    for (const region of all("[data-live]")) {
      const fresh = page.getElementById(region.id);
      if (fresh && !one("dialog[open]", region)) morph(region, fresh);
    }
  });
  return true;
}

async function poll() {
  if (live.isPolling) return;
  clearTimeout(live.timer);
  const started = performance.now();
  // A page that is slow to make is asked for less often, so that watching adds little load.
  const rest = () => Math.min(Math.max(POLL_INTERVAL, 5 * (performance.now() - started)), LONGEST_POLL_INTERVAL);
  if (live.isOn && !document.hidden) {
    live.isPolling = true;
    try {
      if (await refresh()) noteUpdate(rest());
      live.failure = "";
    } catch (error) {
      live.failure = typeof error.cause === "string" ? error.cause : NO_ANSWER;
    }
    showLiveness();
    live.isPolling = false;
  }
  live.timer = setTimeout(poll, rest());
}

addEventListener("DOMContentLoaded", () => {
  if (!one("#live")) return;
  noteUpdate(POLL_INTERVAL);
  showLiveness();
  live.timer = setTimeout(poll, POLL_INTERVAL);
  setInterval(showLiveness, CHECK_INTERVAL);
  addEventListener("visibilitychange", showLiveness);
  one("#live").addEventListener("click", () => {
    live.isOn = !live.isOn;
    live.failure = "";
    remembered("live", live.isOn ? "on" : "off");
    showLiveness();
  });
  // Shown anew, the warning lies above a dialog that has just opened.
  addEventListener("dialogopen", () => {
    one("#stale").togglePopover(false);
    showLiveness();
  });
});
