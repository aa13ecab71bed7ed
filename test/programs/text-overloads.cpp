// An overload inlined into a function of the same name, beside a function that really calls itself.
static volatile long total;

__attribute__((noinline)) void spin(long turns) {
  for (long turn = 0; turn < turns; turn++) total = total + turn;
}

static inline __attribute__((always_inline)) void store(long turns, int copies) {
  spin(turns * copies);
  total = total + 1;
}

__attribute__((noinline)) void store(long turns) { store(turns, 2); }

__attribute__((noinline)) void descend(int depth) {
  if (depth) descend(depth - 1);
  else store(2000000);
  total = total + 1;
}

int main() {
  for (int round = 0; round < 30; round++) descend(3);
}
