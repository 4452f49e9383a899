const SIZE = 10;

class Token {
  constructor(kind, text) {
    this.kind = kind;
    this.text = text;
  }
}

class Literal {
  constructor(value) { this.value = value; }
  evaluate(variables) { return this.value; }
}

class Variable {
  constructor(name) { this.name = name; }
  evaluate(variables) { return variables.get(this.name); }
}

class Binary {
  constructor(operator, left, right) {
    this.operator = operator;
    this.left = left;
    this.right = right;
  }

  evaluate(variables) {
    const a = this.left.evaluate(variables), b = this.right.evaluate(variables);
    if (this.operator === "+") return (a + b) % 10007;
    if (this.operator === "-") return (a + 10007 - b) % 10007;
    return a * b % 10007;
  }
}

function kindOf(char) {
  if ("0123456789".includes(char)) return "number";
  if ("+-*() ".includes(char)) return char;
  return "name";
}

function tokenize(text) {
  const tokens = [];
  let i = 0;
  while (i < text.length) {
    const start = i, kind = kindOf(text[i]);
    i++;
    if (kind === "number" || kind === "name") {
      while (i < text.length && kindOf(text[i]) === kind) i++;
    }
    if (kind !== " ") tokens.push(new Token(kind, text.slice(start, i)));
  }
  tokens.push(new Token("end", ""));
  return tokens;
}

class Parser {
  constructor(tokens) {
    this.tokens = tokens;
    this.position = 0;
  }

  peek() { return this.tokens[this.position].kind; }
  advance() { return this.tokens[this.position++]; }

  sum() {
    let node = this.product();
    while (this.peek() === "+" || this.peek() === "-") node = new Binary(this.advance().kind, node, this.product());
    return node;
  }

  product() {
    let node = this.atom();
    while (this.peek() === "*") node = new Binary(this.advance().kind, node, this.atom());
    return node;
  }

  atom() {
    const token = this.advance();
    if (token.kind === "number") return new Literal(Number(token.text));
    if (token.kind === "name") return new Variable(token.text);
    const inner = this.sum();
    this.advance();
    return inner;
  }
}

function formula(depth, n) {
  if (depth === 0) return n % 3 === 0 ? ["width", "x"][n % 2] : String(n % 1000);
  return `(${formula(depth - 1, n * 2 + 1)} ${["+", "*", "-"][n % 3]} ${formula(depth - 1, n * 3 + 2)})`;
}

function main() {
  const text = formula(8, 1);
  let total = 0;
  for (let round = 0; round < SIZE; round++) {
    const tree = new Parser(tokenize(text)).sum();
    total += tree.evaluate(new Map([["width", round % 100], ["x", 7]]));
  }
  console.log(String(total));
}

main();
