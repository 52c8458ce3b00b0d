// The page's whole state is in its address: #PLACE?q=…&test=…&variant=…&component=…&release=…&state=…
// PLACE is an incident's id or a section's.
const CHOICES = ["q", "test", "variant", "component", "release", "state"];

const lower = (text) => text.toLowerCase().replaceAll("i\u0307", "i");

function readAddress(hash = location.hash) {
  const [place, ...rest] = hash.slice(1).split("?");
  const given = new URLSearchParams(rest.join("?"));
  return { place: place.toLowerCase(), ...Object.fromEntries(CHOICES.map((key) => [key, given.get(key) ?? ""])) };
}

function addressOf(choices) {
  const query = String(new URLSearchParams(CHOICES.filter((key) => choices[key]).map((key) => [key, choices[key]])));
  return `#${choices.place ?? ""}${query && "?"}${query}`;
}

/** An element with a class and children. A string among them stays text. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

function link(choices, ...children) {
  return Object.assign(element("a", "", ...children), { href: addressOf(choices) });
}

/** The parts of `text`, with each of the lower-case `words` marked. */
function marked(text, words) {
  if (!words.length) return [text];
  const any = new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  return text.split(any).map((part, place) => (place % 2 ? element("mark", "", part) : part));
}

/** The words around `word` in the first line of `text` that has it. */
function excerpt(text, word, words) {
  const line = text.split("\n").find((each) => lower(each).includes(word)) ?? "";
  const at = lower(line).indexOf(word);
  const [from, to] = [Math.max(0, at - 50), at + word.length + 70];
  return marked(`${from ? "…" : ""}${line.slice(from, to)}${to < line.length ? "…" : ""}`, words);
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
