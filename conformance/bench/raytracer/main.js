const SIZE = 1;

// Newton's method in every language, as Do has no square root.
function root(x) {
  let guess = (x + 1) / 2;
  while (guess * guess - x > 0.000001) guess = (guess + x / guess) / 2;
  return guess;
}

class Vector {
  constructor(x, y, z) {
    this.x = x;
    this.y = y;
    this.z = z;
  }

  plus(other) { return new Vector(this.x + other.x, this.y + other.y, this.z + other.z); }
  minus(other) { return new Vector(this.x - other.x, this.y - other.y, this.z - other.z); }
  times(k) { return new Vector(this.x * k, this.y * k, this.z * k); }
  dot(other) { return this.x * other.x + this.y * other.y + this.z * other.z; }
  unit() { return this.times(1 / root(this.dot(this))); }
}

class Sphere {
  constructor(center, radius) {
    this.center = center;
    this.radius = radius;
  }

  distance(origin, direction) {
    const offset = this.center.minus(origin), along = offset.dot(direction);
    const depth = along * along - offset.dot(offset) + this.radius * this.radius;
    return along < 0 || depth < 0 ? null : along - root(depth);
  }
}

class Hit {
  constructor(sphere, distance) {
    this.sphere = sphere;
    this.distance = distance;
  }
}

function nearest(spheres, origin, direction) {
  let hit = null;
  for (const sphere of spheres) {
    const distance = sphere.distance(origin, direction);
    if (distance !== null && (hit === null || distance < hit.distance)) hit = new Hit(sphere, distance);
  }
  return hit;
}

function trace(spheres, light, origin, direction, bounces) {
  const hit = nearest(spheres, origin, direction);
  if (hit === null) return 0.1;
  const point = origin.plus(direction.times(hit.distance));
  const normal = point.minus(hit.sphere.center).unit();
  let shade = normal.dot(light);
  if (shade < 0 || nearest(spheres, point, light) !== null) shade = 0;
  if (bounces === 0) return shade;
  const reflected = direction.minus(normal.times(2 * direction.dot(normal)));
  return shade * 0.6 + trace(spheres, light, point, reflected, bounces - 1) * 0.4;
}

function main() {
  const spheres = [];
  for (let i = 0; i < 12; i++) {
    spheres.push(new Sphere(new Vector(i % 4 * 2.1 - 3.2, i % 3 * 2.2 - 2.3, 7.5 + i % 5), 0.95));
  }
  const light = new Vector(0.5, 1, -0.7).unit();
  let total = 0;
  for (let frame = 0; frame < SIZE; frame++) {
    const eye = new Vector(frame % 10 * 0.1, 0, 0);
    for (let y = 0; y < 100; y++) {
      for (let x = 0; x < 100; x++) {
        const direction = new Vector(x * 0.01 - 0.5, y * 0.01 - 0.5, 1).unit();
        total += Math.floor(trace(spheres, light, eye, direction, 2) * 255);
      }
    }
  }
  console.log(String(total));
}

main();
