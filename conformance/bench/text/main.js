const SIZE = 2;
const WORDS = ["The", "quick", "brown", "fox,", "jumps", "over", "a", "lazy", "Dog.", "colour", "unusual", "and"];

function draft() {
  const lines = [];
  let seed = 1;
  for (let row = 0; row < 200; row++) {
    const words = [];
    for (let i = 0; i < 12; i++) {
      seed = (seed * 75 + 74) % 65537;
      words.push(WORDS[seed % 12]);
    }
    lines.push((row % 10 === 0 ? "# " : "") + words.join(" "));
  }
  return lines.join("\n");
}

function wrap(words, width) {
  const lines = [];
  let line = "";
  for (const word of words) {
    if (line.length + word.length >= width) {
      lines.push(line);
      line = "";
    }
    line = line === "" ? word : `${line} ${word}`;
  }
  lines.push(line);
  return lines.join("\n");
}

function edit(text, width) {
  const words = [], counts = new Map();
  for (const line of text.split("\n")) {
    if (line.startsWith("#")) continue;
    for (let word of line.replaceAll("colour", "color").split(" ")) {
      if (word.endsWith(",") || word.endsWith(".")) word = word.slice(0, word.length - 1);
      word = word.toLowerCase();
      counts.set(word, (counts.get(word) ?? 0) + 1);
      words.push(word.length > 4 ? word.slice(0, 1).toUpperCase() + word.slice(1) : word);
    }
  }
  const page = wrap(words, width);
  return page.length + page.split("\n").length * counts.get("dog");
}

const text = draft();
let total = 0;
for (let round = 0; round < SIZE; round++) total += edit(text, 40 + round % 40);
console.log(String(total));
