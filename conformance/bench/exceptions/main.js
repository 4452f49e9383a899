const SIZE = 1000;

class Rejected extends Error {}

let closed = 0;

function validate(amount) {
  if (amount % 4 === 0) throw new Rejected(`bad amount ${amount}`);
  return amount % 100;
}

function forward(amount, depth) {
  return depth === 0 ? validate(amount) : forward(amount, depth - 1) + 1;
}

function transact(amount) {
  try {
    return forward(amount, amount % 5);
  } finally {
    closed++;
  }
}

function main() {
  let total = 0;
  for (let amount = 0; amount < SIZE; amount++) {
    try {
      total += transact(amount);
    } catch (error) {
      if (!(error instanceof Rejected)) throw error;
      total += error.message.length;
    }
  }
  console.log(String(total + closed));
}

main();
