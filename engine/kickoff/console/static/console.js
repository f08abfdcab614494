// Every page works without this script. It adds the viewer's zone, live regions, previews and confirmations.
"use strict";

const REFRESH_MS = 2000;
const TYPING_MS = 250;
const SENDING_MS = 10000;
const LONGEST_DRAFT = 1000000;
const NO_ANSWER = "The server does not answer, or you are logged out.";
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

root.classList.add("scripted");
if (localStorage.kickoffTheme) root.dataset.theme = localStorage.kickoffTheme;

// The server writes all times, in the zone that this cookie names.
function chooseZone() {
  const zone = localStorage.kickoffUtc ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.cookie = `kickoff_zone=${zone}; path=${root.dataset.root}; max-age=31536000; samesite=lax`;
  return zone;
}

// Two nodes with one key are the same thing at two moments. A form's action counts, so no button turns into another.
const keyOf = (node) => [node.nodeName, ...["id", "action", "name"].map((it) => node.getAttribute?.(it))].join();

// Make `old` equal to `fresh` in place, which keeps focus, typed text, ticks and open details.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(keyOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const gone of [...spare.values()].flat()) {
    if (!gone.matches?.("tr:has(input:checked)")) gone.remove();
  }
  let next = old.firstChild;
  for (const child of children) {
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

async function fetchPage(url, options) {
  const reply = await fetch(url, { ...options, headers: { "Kickoff-Live": "1" } });
  if (!reply.ok || reply.redirected) throw new Error(`${url} answered ${reply.status}`);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

function update(regions, page) {
  const selection = getSelection();
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    const isSelected = !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(region);
    if (fresh && !isSelected) morph(region, fresh);
  }
}

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    update(all("[data-live], #zone"), await fetchPage(location.href, { signal: AbortSignal.timeout(15000) }));
    stale.hidden = true;
  } catch {
    stale.textContent = `This page is out of date. ${NO_ANSWER}`;
    stale.hidden = false;
  }
}

async function keepLive() {
  const began = performance.now();
  if (!document.hidden) await refresh();
  // A server that is slow to answer is asked less often.
  setTimeout(keepLive, Math.max(REFRESH_MS, 5 * (performance.now() - began)));
}

let typing, previewing;
function preview(form, intent = "preview") {
  previewing?.abort();
  previewing = new AbortController();
  const body = new URLSearchParams([...new FormData(form), ["_do", intent]]);
  fetchPage(form.getAttribute("action"), { method: "POST", body, signal: previewing.signal }).then(
    (page) => update(all("#preview"), page),
    (error) => {
      if (error.name !== "AbortError") document.getElementById("preview").textContent = NO_ANSWER;
    },
  );
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-tick-all]")) {
    for (const box of all("tbody input[type=checkbox]", target.form)) box.checked = target.checked;
  } else if (target.form?.matches("[data-preview]")) {
    clearTimeout(typing);
    typing = setTimeout(preview, TYPING_MS, target.form);
  }
});

const sending = new WeakSet();
document.addEventListener("submit", (event) => {
  const { confirm: question, inPlace } = event.submitter?.dataset ?? {};
  const form = event.target;
  if (sending.has(form) || (question && !confirm(question))) {
    event.preventDefault();
  } else if (inPlace !== undefined) {
    // The page stays, and with it a typed password, which the server would not send back.
    event.preventDefault();
    document.getElementById("preview").textContent = "Trying\u2026";
    preview(form, event.submitter.value);
  } else if (form.getAttribute("method") === "post") {
    // Enter, pressed again, would have the browser drop the first answer.
    sending.add(form);
    setTimeout(() => sending.delete(form), SENDING_MS);
    rememberTyped(form);
  }
});

// If the server answers that a form was not taken, as after the session's end, the form gets back what was typed.
const typedIn = (form) => all("textarea, select, input:not([type=hidden], [type=password])", form);

function rememberTyped(form) {
  const typed = typedIn(form).map((field) => [field.name, field.value, field.checked]);
  const draft = JSON.stringify({ page: location.href, action: form.getAttribute("action"), typed });
  if (document.querySelector(".frame") && draft.length < LONGEST_DRAFT) sessionStorage.kickoffSent = draft;
}

function restoreTyped() {
  if (document.querySelector(".unsent") && sessionStorage.kickoffSent) sessionStorage.kickoffUnsent = sessionStorage.kickoffSent;
  delete sessionStorage.kickoffSent;
  const { page, action, typed } = JSON.parse(sessionStorage.kickoffUnsent ?? "{}");
  if (page !== location.href) return;
  delete sessionStorage.kickoffUnsent;
  for (const field of all("form[method=post]").filter((it) => it.getAttribute("action") === action).flatMap(typedIn)) {
    const isTick = field.matches("[type=checkbox], [type=radio]");
    const [, value, checked] = typed.find(([name, value]) => name === field.name && (!isTick || value === field.value)) ?? [];
    if (value !== undefined) Object.assign(field, isTick ? { checked } : { value });
  }
  for (const form of all("[data-preview]")) preview(form);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (event.detail > 1 && target.closest("form button")) {
    event.preventDefault(); // A double click must not start two runs.
  } else if (target.closest("#zone")) {
    localStorage.kickoffUtc = localStorage.kickoffUtc ? "" : "yes";
    chooseZone();
    refresh();
    for (const form of all("[data-preview]")) preview(form);
  } else if (target.closest("#theme")) {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.kickoffTheme = root.dataset.theme = isDark ? "light" : "dark";
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input:not([type=checkbox]), textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("DOMContentLoaded", () => {
  const inOtherZone = chooseZone() !== root.dataset.zone;
  document.getElementById("choices-timezone")?.append(...Intl.supportedValuesOf("timeZone").map((it) => new Option(it)));
  restoreTyped();
  document.querySelector("button[data-by-itself]")?.click();
  if (document.querySelector("[data-live]")) setTimeout(keepLive, inOtherZone ? 0 : REFRESH_MS);
});
