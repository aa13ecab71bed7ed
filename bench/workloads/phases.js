// Takes turns at short calls and at a plain loop, and prints the CPU seconds of each.
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

function calls() {
  return fibonacci(30);
}

function loops() {
  let value = 1;
  for (let step = 0; step < 4e6; step++) value = (value * 31 + step) % 1000003;
  return value;
}

const took = [0, 0];
for (let turn = 0; turn < 60; turn++) {
  for (const [at, phase] of [calls, loops].entries()) {
    const start = process.cpuUsage();
    globalThis.result = phase();
    const { user, system } = process.cpuUsage(start);
    took[at] += (user + system) / 1e6;
  }
}
console.log(...took);
