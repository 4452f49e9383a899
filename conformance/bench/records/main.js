const SIZE = 2;

function staff(seed) {
  const people = [];
  for (let id = 0; id < 5000; id++) {
    seed = (seed * 75 + 74) % 65537;
    people.push({ id, name: `user${seed}`, age: 20 + seed % 45, salary: seed % 9973 });
  }
  return people;
}

function ranking(people) {
  let sum = 0;
  for (const person of people) sum = (sum * 31 + person.id) % 1000003;
  return sum;
}

function main() {
  let total = 0;
  for (let round = 0; round < SIZE; round++) {
    const people = staff(round + 1);
    people.sort((a, b) => a.salary - b.salary);
    total += ranking(people);
    people.sort((a, b) => a.age - b.age);
    total += ranking(people);
    const names = people.map((person) => person.name).sort();
    total += names[round % 5000].length;
  }
  console.log(String(total));
}

main();
