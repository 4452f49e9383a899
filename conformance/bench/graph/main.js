const SIZE = 2;
const NODES = 5000;

class Step {
  constructor(node, cost) {
    this.node = node;
    this.cost = cost;
  }
}

class Heap {
  constructor() { this.items = []; }

  push(step) {
    const items = this.items;
    let i = items.length;
    items.push(step);
    while (i > 0 && items[(i - 1) >> 1].cost > step.cost) {
      items[i] = items[(i - 1) >> 1];
      i = (i - 1) >> 1;
    }
    items[i] = step;
  }

  pop() {
    const items = this.items, top = items[0], last = items.pop();
    let i = 0;
    while (2 * i + 1 < items.length) {
      let child = 2 * i + 1;
      if (child + 1 < items.length && items[child + 1].cost < items[child].cost) child++;
      if (items[child].cost >= last.cost) break;
      items[i] = items[child];
      i = child;
    }
    if (items.length > 0) items[i] = last;
    return top;
  }
}

function distances(graph, start) {
  const best = new Map([[start, 0]]), heap = new Heap();
  heap.push(new Step(start, 0));
  let total = 0;
  while (heap.items.length > 0) {
    const here = heap.pop();
    if (here.cost > best.get(here.node)) continue;
    total += here.cost;
    for (const edge of graph[here.node]) {
      const cost = here.cost + edge.cost;
      if (!best.has(edge.node) || cost < best.get(edge.node)) {
        best.set(edge.node, cost);
        heap.push(new Step(edge.node, cost));
      }
    }
  }
  return total;
}

function main() {
  const graph = [];
  let seed = 1;
  for (let node = 0; node < NODES; node++) {
    const edges = [];
    for (let k = 0; k < 6; k++) {
      seed = (seed * 75 + 74) % 65537;
      edges.push(new Step(seed % NODES, 1 + seed % 97));
    }
    graph.push(edges);
  }
  let total = 0;
  for (let round = 0; round < SIZE; round++) total += distances(graph, round % NODES);
  console.log(String(total));
}

main();
