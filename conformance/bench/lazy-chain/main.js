const SIZE = 100;

function* numbers() { for (let n = 0; n < SIZE; n++) yield n; }
function* map(source, change) { for (const n of source) yield change(n); }
function* filter(source, keep) { for (const n of source) if (keep(n)) yield n; }

let total = 0;
for (const n of filter(map(numbers(), (n) => n * 3), (n) => n % 2 === 0)) total += n;
console.log(String(total));
