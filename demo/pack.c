/* Stands in for a third-party compression library. */
#define KEEP __attribute__((noipa))

KEEP static int match_length(const unsigned char *a, const unsigned char *b, int most) {
  int length = 0;
  for (int i = 0; i < most; i++) length += a[i] == b[i];
  return length;
}

KEEP static unsigned find_matches(const unsigned char *bytes, int length) {
  unsigned best = 0;
  for (int at = 64; at + 24 < length; at += 32) {
    best += match_length(bytes + at, bytes + at - 1 - best % 60, 24);
    for (int i = 0; i < 10; i++) best = best * 3 + bytes[at + i];
  }
  return best;
}

unsigned pack(const unsigned char *bytes, int length) { return find_matches(bytes, length) + bytes[0]; }
