/* Digests documents nested up to 400 calls deep: past the kernel's 127 frames, and past an 8 KiB stack copy. */
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

KEEP static unsigned scramble(unsigned state, const char *text) {
  for (int pass = 0; pass < 40; pass++) {
    for (const char *at = text; *at; at++) state = (state ^ *at) * 16777619;
  }
  return state;
}

static unsigned section(int levels, unsigned state);

KEEP static unsigned list(int levels, unsigned state) {
  char label[48];
  snprintf(label, sizeof label, "item %u", state);
  return scramble(section(levels - 1, scramble(state, label)), label) + 1;
}

KEEP static unsigned quotation(int levels, unsigned state) { return scramble(section(levels - 1, state * 7 + 3), "quote") + 2; }

KEEP static unsigned section(int levels, unsigned state) {
  if (levels == 0) return state;
  return (levels % 3 ? list(levels, state) : quotation(levels, state)) ^ levels;
}

int main(int count, char **args) {
  int documents = count > 1 ? atoi(args[1]) : 12000;
  unsigned digest = 1;
  for (int i = 0; i < documents; i++) digest = section(10 + i % 190, digest);
  printf("%u\n", digest);
}
