// Calls: serve > handle > parse > scan, handle > index > mix, handle > order. Argument: requests to serve.
function scan(seed) {
  let value = seed;
  for (let step = 0; step < 20000; step++) value = (value * 31 + step) & 0xffffff;
  return value;
}

function parse(seed) {
  return scan(seed) + scan(seed + 1);
}

function mix(seed) {
  const table = new Map();
  for (let step = 0; step < 40; step++) table.set(`k${seed + step}`, step);
  return table.size;
}

function index(seed) {
  let total = 0;
  for (let step = 0; step < 20; step++) total += mix(seed + step);
  return total;
}

function order(seed) {
  const values = new Int32Array(2000);
  for (let step = 0; step < values.length; step++) values[step] = (step * (7919 + seed)) % 10007;
  return values.sort()[0];
}

function handle(seed) {
  return parse(seed) + index(seed) + order(seed);
}

function serve(requests) {
  let total = 0;
  for (let seed = 0; seed < requests; seed++) total += handle(seed);
  return total;
}

console.log(serve(Number(process.argv[2])));
