// The pages work without this. It adds live updates, the theme switch and shortcuts.
"use strict";

const root = document.documentElement;
const INTERVAL = 2000;
root.dataset.theme = localStorage.getItem("wxokit-theme") ?? "";

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("wxokit-theme", (root.dataset.theme = isDark ? "light" : "dark"));
}

function selectorOf(element) {
  if (element.matches("a")) return `a[href="${CSS.escape(element.getAttribute("href"))}"]`;
  return `#${CSS.escape(element.closest("[id]").id)}${element.matches("summary") ? " > summary" : ""}`;
}

// Replaces a region's content, and keeps what the visitor has opened and focused.
function swap(region, fresh) {
  const focused = region.contains(document.activeElement) && selectorOf(document.activeElement);
  for (const details of region.querySelectorAll("details[open]")) {
    fresh.querySelector(selectorOf(details))?.setAttribute("open", "");
  }
  region.replaceChildren(...fresh.childNodes);
  if (focused) region.querySelector(focused)?.focus({ preventScroll: true });
}

// Nothing moves under someone who is copying text or about to decide: the button could become another run's.
function isInUse(region) {
  const selection = getSelection();
  return (
    (!selection.isCollapsed && region.contains(selection.anchorNode)) ||
    region.querySelector("form:focus-within, .run:hover") !== null ||
    [...region.querySelectorAll("textarea")].some((field) => field.value)
  );
}

function follow(button) {
  const shown = new Map([...document.querySelectorAll("[data-live]")].map((region) => [region, region.innerHTML]));
  const isOn = () => button.getAttribute("aria-pressed") === "true";
  const say = (state) => (button.textContent = button.dataset.state = isOn() ? state : "Paused");

  async function update() {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(60000) });
    if (answer.status === 401) return location.reload();
    if (!answer.ok) return say("Offline");
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    let isHeld = false;
    for (const [region, html] of shown) {
      const fresh = page.getElementById(region.id);
      if (!isOn() || !fresh || fresh.innerHTML === html) continue;
      if (isInUse(region)) {
        isHeld = true;
        continue;
      }
      shown.set(region, fresh.innerHTML);
      swap(region, fresh);
    }
    say(isHeld ? "Held" : "Live");
  }

  async function tick() {
    const began = performance.now();
    if (isOn() && !document.hidden) await update().catch(() => say("Offline"));
    // A page that is slow to make is asked for less often.
    setTimeout(tick, Math.max(INTERVAL, 10 * Math.min(performance.now() - began, 6000)));
  }

  button.hidden = false;
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", !isOn());
    say("Live");
  });
  setTimeout(tick, INTERVAL);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search) {
    event.preventDefault();
    search.select();
    search.focus();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll("tbody th a, summary")];
    rows[rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1)]?.focus();
  }
}

document.addEventListener("DOMContentLoaded", () => {
  const theme = document.getElementById("theme");
  theme.hidden = false;
  theme.addEventListener("click", switchTheme);
  document.addEventListener("keydown", onKey);
  if (document.getElementById("content")) follow(document.getElementById("live"));

  // The notice of what was done is not shown again on a reload.
  const address = new URL(location);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
  const wanted = document.getElementById(location.hash.slice(1));
  if (wanted?.matches("details")) wanted.open = true;
});
