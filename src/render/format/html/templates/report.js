"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const [text, variant, narrowed, clear] = ["text", "variant", "narrowed", "clear"].map((id) => document.getElementById(id));
const states = all("button[data-state]");
const cards = all(".card").map((node) => ({
  node,
  words: `${node.textContent} ${node.dataset.names}`.toLowerCase(),
  variants: node.dataset.variants.split("\n"),
}));
// The readiness cell whose incidents are shown, if any.
let cell = null;

function filter() {
  const words = text.value.toLowerCase().split(/\s+/);
  const wanted = states.filter((button) => button.ariaPressed === "true").map((button) => button.dataset.state);
  for (const card of cards) {
    card.node.hidden = !(
      words.every((word) => card.words.includes(word)) &&
      (!variant.value || card.variants.includes(variant.value)) &&
      (!wanted.length || wanted.includes(card.node.dataset.state)) &&
      (!cell || cell.dataset.incidents.split(" ").includes(card.node.id))
    );
  }
  const shown = cards.filter((card) => !card.node.hidden).length;
  narrowed.hidden = shown === cards.length;
  narrowed.firstChild.textContent = `Showing ${shown} of ${cards.length}${cell ? ` (${cell.title})` : ""}.`;
}

function reset(to = null) {
  text.value = variant.value = "";
  states.forEach((button) => (button.ariaPressed = "false"));
  cell = to;
  filter();
}

function reveal(hash) {
  const card = document.getElementById(hash.slice(1))?.closest(".card");
  if (!card) return;
  if (card.hidden) reset();
  card.open = true;
  card.firstElementChild.focus({ preventScroll: true });
  (cell ? narrowed : card).scrollIntoView();
}

async function copy(button) {
  const area = button.nextElementSibling;
  area.select();
  try {
    await navigator.clipboard.writeText(area.value);
    button.textContent = "Copied";
  } catch {
    // Pages served over plain HTTP have no clipboard API.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected: copy it by hand";
  }
  setTimeout(() => (button.textContent = "Copy"), 3000);
}

if (cards.length) {
  text.addEventListener("input", filter);
  variant.addEventListener("change", filter);
  clear.addEventListener("click", () => {
    reset();
    text.focus();
  });
  for (const button of states) {
    button.addEventListener("click", () => {
      button.ariaPressed = String(button.ariaPressed !== "true");
      filter();
    });
  }
  for (const button of all("[data-copy]")) button.addEventListener("click", () => copy(button));
  for (const link of all('a[href^="#"]')) {
    link.addEventListener("click", () => {
      if (link.dataset.incidents) reset(link);
      // The address may already be this one, and then it does not change.
      setTimeout(reveal, 0, link.hash);
    });
  }
  addEventListener("hashchange", () => reveal(location.hash));
  reveal(location.hash);
}
