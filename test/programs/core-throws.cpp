// An exception passes two frames that have something to destroy.
#define SEPARATE extern "C" __attribute__((noinline, noipa))
volatile long total;

struct Lock {
  __attribute__((noinline)) ~Lock() { total++; }
};

SEPARATE void refuse() { throw 1; }
SEPARATE void charge() { Lock lock; refuse(); total++; }
SEPARATE void order() { Lock lock; charge(); total++; }
SEPARATE void serve() {
  try {
    order();
  } catch (int) {
    total++;
  }
}

int main() {
  for (int round = 0; round < 90000; round++) serve();
}
