// Threads, functions and events that a report could mistake for one another.
// Build with -O2 -fno-omit-frame-pointer -momit-leaf-frame-pointer -mno-red-zone, and link with page-twin.c.
#include <pthread.h>
#include <sys/mman.h>

#include <map>
#include <string>

#define FUNCTION extern "C" __attribute__((noipa))

extern "C" void twin(long turns);

static thread_local volatile unsigned long total;

// Keeps no frame, so a frame-pointer walk skips its caller.
FUNCTION void leaf(long turns) {
  while (turns--) total++;
}

FUNCTION void work(long turns) {
  leaf(turns);
  total++;
}

// Keeps a frame, since it makes a call.
FUNCTION void steady(long turns) {
  leaf(0);
  while (turns--) total++;
}

FUNCTION void decoy() { total++; }

// Calls steady with the frame pointer on data that looks like a frame of decoy.
FUNCTION __attribute__((optimize("omit-frame-pointer"))) void mislead(long turns) {
  void *volatile fake[2] = {nullptr, (char *)decoy + 1};
  __asm__ volatile("mov %1, %%rbp\ncall steady"
                   : "+D"(turns)
                   : "b"(fake)
                   : "rbp", "rax", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "memory");
}

FUNCTION void bottom(long turns) {
  steady(turns);
  total++;
}

FUNCTION void descend(int depth, long turns) {
  if (depth) descend(depth - 1, turns);
  else bottom(turns);
  total++;
}

namespace store {
template <class Key, class Value> struct Table {
  __attribute__((noipa)) void json_lookup(const Key &, long turns) const {
    steady(turns);
    total++;
  }
};
}  // namespace store

static char *pages(long count) {
  char *start = (char *)mmap(nullptr, count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(start, count * 4096, MADV_NOHUGEPAGE);
  return start;
}

// Many faults in a short time, which perf samples sparsely. Their caller is skipped.
FUNCTION void burst(volatile char *start, long count) {
  while (count--) start[count * 4096] = 1;
}

// Few faults in a long time, nearly each of which is sampled.
FUNCTION void trickle(volatile char *start, long count) {
  while (count--) {
    start[count * 4096] = 1;
    steady(400000);
  }
}

FUNCTION void *worker(void *) {
  pthread_setname_np(pthread_self(), "work");
  work(30000000);
  twin(90000000);
  total++;
  return nullptr;
}

FUNCTION void *parser(void *) {
  pthread_setname_np(pthread_self(), "json");
  store::Table<std::string, std::map<std::string, long>>().json_lookup("", 30000000);
  mislead(50000000);
  descend(70, 70000000);
  return nullptr;
}

int main() {
  for (auto *start : {worker, parser}) {
    pthread_t thread;
    pthread_create(&thread, nullptr, start, nullptr);
    pthread_join(thread, nullptr);
  }
  trickle(pages(300), 300);
  burst(pages(30000), 30000);
  return 0;
}
