/* Unwinds the samples of one address space with elfutils.
 *
 *   libdw-unwind RECORDING [BIAS FILE]...
 *
 * Each input line is a sample, in hex: its word size, the position and length of its stack copy in RECORDING, and its
 * registers in DWARF order. Each output line is its addresses in hex, leaf first, or empty if no root was reached. */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREAD = 1, MAX_FRAMES = 8192, MAX_REGISTERS = 17 };

typedef struct {
  int registers, frame_pointer, stack_pointer;
} Abi;

static const Abi I386 = {9, 5, 4}, X86_64 = {MAX_REGISTERS, 6, 7};

typedef struct {
  const Abi *abi;
  size_t word_size, stack_size, depth;
  Dwarf_Word registers[MAX_REGISTERS];
  unsigned char stack[1 << 16];
  Dwarf_Addr frames[MAX_FRAMES];
  bool left_the_copy;
} Sample;

static Sample sample;

static pid_t next_thread(Dwfl *session, void *unused, void **state) { return THREAD; }
static bool get_thread(Dwfl *session, pid_t thread, void *unused, void **state) { return true; }

static bool give_registers(Dwfl_Thread *thread, void *unused) {
  return dwfl_thread_state_registers(thread, 0, sample.abi->registers, sample.registers);
}

static bool give_word(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *unused) {
  Dwarf_Addr top = sample.registers[sample.abi->stack_pointer];
  /* In an epilogue the tables still name slots that were popped, and so not copied. Of the registers that they
   * restored, later steps depend only on the frame pointer. */
  if (address < top) {
    *word = sample.registers[sample.abi->frame_pointer];
    return true;
  }
  if (address - top >= sample.stack_size || sample.stack_size - (address - top) < sample.word_size) {
    sample.left_the_copy = true;
    return false;
  }
  *word = 0;
  memcpy(word, sample.stack + (address - top), sample.word_size);
  return true;
}

static int take_frame(Dwfl_Frame *frame, void *unused) {
  bool taken = sample.depth < MAX_FRAMES && dwfl_frame_pc(frame, &sample.frames[sample.depth++], NULL);
  return taken ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *file,
                         const char *link, GElf_Word crc, char **found) {
  return -1;
}

static Dwfl *open_session(char **modules) {
  static const Dwfl_Callbacks files = {.find_debuginfo = no_debug_file};
  static const Dwfl_Thread_Callbacks thread = {
      .next_thread = next_thread, .get_thread = get_thread, .memory_read = give_word, .set_initial_registers = give_registers};
  Dwfl *session = dwfl_begin(&files);
  for (; modules[0] && modules[1]; modules += 2) {
    if (!dwfl_report_elf(session, modules[1], modules[1], -1, strtoull(modules[0], NULL, 16), true))
      errx(1, "%s: %s", modules[1], dwfl_errmsg(-1));
  }
  dwfl_report_end(session, NULL, NULL);
  if (!dwfl_attach_state(session, NULL, THREAD, &thread, NULL)) errx(1, "%s", dwfl_errmsg(-1));
  return session;
}

static bool read_sample(int recording) {
  size_t position;
  if (scanf("%zx %zx %zx", &sample.word_size, &position, &sample.stack_size) != 3) return false;
  sample.abi = sample.word_size == 4 ? &I386 : &X86_64;
  for (int i = 0; i < sample.abi->registers; i++) {
    if (scanf("%" SCNx64, &sample.registers[i]) != 1) errx(1, "a sample lacks registers");
  }
  if (sample.stack_size > sizeof sample.stack || pread(recording, sample.stack, sample.stack_size, position) != (ssize_t)sample.stack_size)
    errx(1, "cannot read the stack copy at byte %zu", position);
  sample.depth = 0;
  sample.left_the_copy = false;
  return true;
}

int main(int count, char **args) {
  if (count < 4) errx(2, "usage: libdw-unwind RECORDING [BIAS FILE]...");
  int recording = open(args[1], O_RDONLY);
  if (recording < 0) err(1, "%s", args[1]);
  Dwfl *session = open_session(args + 2);
  while (read_sample(recording)) {
    bool rooted = dwfl_getthread_frames(session, THREAD, take_frame, NULL) == 0 && !sample.left_the_copy;
    for (size_t i = 0; rooted && i < sample.depth; i++) printf(i ? " %" PRIx64 : "%" PRIx64, sample.frames[i]);
    putchar('\n');
  }
}
