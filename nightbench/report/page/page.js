"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const search = document.getElementById("search");
const tip = document.getElementById("tip");
const nights = document.body.dataset.nights.split("|");
const chips = all("[data-filter]");

function applyFilter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const wanted = chips.filter((chip) => chip.ariaPressed === "true").map((c) => c.dataset.filter);
  for (const element of all("[data-tags]")) {
    const text = element.dataset.text.toLowerCase();
    const tags = element.dataset.tags.split(" ");
    const tagged = !wanted.length || wanted.some((tag) => tags.includes(tag));
    element.hidden = !(tagged && words.every((word) => text.includes(word)));
  }
  for (const container of all("[data-container]")) {
    container.hidden = !container.querySelector("[data-tags]:not([hidden])");
  }
  document.getElementById("nothing").hidden = !document.getElementById("cases").hidden;
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code); // where the clipboard is closed, Ctrl-C now works
  await navigator.clipboard?.writeText(code.textContent).then(() => {
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }, () => {});
}

function showTip(event) {
  const svg = event.target.closest?.("svg");
  tip.hidden = !svg;
  if (!svg) return;
  const { values, nights: positions, unit } = svg.parentElement.dataset;
  const box = svg.getBoundingClientRect();
  const shown = values.split(" ");
  const across = Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
  const index = Math.round(across * (shown.length - 1));
  const marks = all("[class^=mark]:not(.mark-since)", svg).filter(
    (mark) => Math.abs(mark.getBoundingClientRect().left - event.clientX) < 7,
  );
  const lines = [`${shown[index]} ${unit}`, nights[positions.split(" ")[index]]];
  tip.textContent = [...lines, ...marks.map((mark) => mark.textContent)].join("\n");
  tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

search.addEventListener("input", applyFilter);
document.addEventListener("pointermove", showTip);
document.addEventListener("click", ({ target }) => {
  const chip = target.closest("[data-filter]");
  if (chip) {
    chip.ariaPressed = String(chip.ariaPressed !== "true");
    applyFilter();
  } else if (target.matches(".command button")) {
    copy(target);
  } else {
    target.closest(".series[tabindex]")?.classList.toggle("open");
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Enter" && event.target.matches(".series")) {
    event.target.classList.toggle("open");
  }
});
