// step0 to step29 run in turn, each for the same time. With --expose-gc, V8 puts later ones where earlier ones were.
for (let turn = 0; turn < 30; turn++) {
  const source = `return function step${turn}() { let x = ${turn}; for (let i = 0; i < 2e4; i++) x = (x * 31 + i) | 0; return x; }`;
  const step = new Function(source)();
  for (let call = 0; call < 800; call++) step();
  globalThis.gc();
  globalThis.gc();
}
