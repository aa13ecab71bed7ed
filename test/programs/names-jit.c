/* A tiny JIT that puts two functions at one address in turn, and describes them in a jitdump file. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
static const unsigned char LOOP[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void load(FILE *dump, void *code, const char *name, uint64_t index) {
  struct {
    uint32_t type, size;
    uint64_t time;
    uint32_t pid, tid;
    uint64_t vma, address, code_size, index;
  } record = {0, 0, now(), getpid(), getpid(), (uintptr_t)code, (uintptr_t)code, sizeof LOOP, index};
  record.size = sizeof record + strlen(name) + 1 + sizeof LOOP;
  memcpy(code, LOOP, sizeof LOOP);
  fwrite(&record, sizeof record, 1, dump);
  fwrite(name, strlen(name) + 1, 1, dump);
  fwrite(LOOP, sizeof LOOP, 1, dump);
}

int main(void) {
  char path[64];
  snprintf(path, sizeof path, "jit-%d.dump", getpid());
  FILE *dump = fopen(path, "w+");
  uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, getpid()};
  fwrite(header, sizeof header, 1, dump);
  mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
  void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const char *names[] = {"earlier", "later"};
  for (int index = 0; index < 2; index++) {
    load(dump, code, names[index], index);
    ((void (*)(long))code)(200000000);
  }
  return fclose(dump);
}
