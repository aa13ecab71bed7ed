// Compiled twice, with -DFIRST and without, so that one program has two functions of each name.
static __attribute__((noinline)) long parse(long rounds) {
  for (volatile long at = 0; at < rounds; at++) continue;
  return rounds;
}

#ifdef FIRST
long second(long rounds);
static volatile long sink;

__attribute__((noinline)) void sum_prices(long rounds) { for (long at = 0; at < rounds; at++) sink += 3; }
__attribute__((noinline)) void sum_weights(long rounds) { for (long at = 0; at < rounds; at++) sink += 3; }
__attribute__((cold, noinline)) void complain(void) { sink++; }

// The compiler moves the loop after the cold call into `recover.cold`.
__attribute__((noinline)) void recover(long rounds) {
  for (long at = 0; at < rounds; at++) sink ^= at;
  if (!sink) return;
  if (rounds > 0) {
    complain();
    for (long at = 0; at < rounds; at++) sink += at;
  }
}

int main(int count, char **words) {
  long rounds = count * 12000000L;
  parse(rounds);
  second(rounds);
  sum_prices(rounds);
  sum_weights(rounds);
  recover(rounds);
}
#else
long second(long rounds) { return parse(rounds + 1) + 1; }
#endif
