const SIZE = 1000;

let seed = 1, inside = 0, drift = 0.5;
const buckets = new Array(64).fill(0);

function random() {
  seed = (seed * 75 + 74) % 65537;
  return seed;
}

let i = 0;
while (i < SIZE) {
  const x = random() / 65537, y = random() / 65537;
  if (x * x + y * y < 1) inside++;
  drift = drift * 0.5 + x;
  buckets[seed % 64] += 1;
  i++;
}
console.log(String(inside + buckets[7] + Math.floor(drift * 1000)));
