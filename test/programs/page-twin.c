// A library whose function has the name of one in page-threads.cpp.
static volatile unsigned long total;

__attribute__((noipa)) static void work(long turns) {
  while (turns--) total++;
}

void twin(long turns) {
  work(turns);
  total++;
}
