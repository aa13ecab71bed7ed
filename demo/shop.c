/* A toy shop with three ways to break a stack. It uses no C library, so that its recording can ship with all its code. */
#define KEEP __attribute__((noipa))

unsigned pack(const unsigned char *bytes, int length);

static unsigned char page[4096];
static volatile unsigned sink;

/* Leaves like these get no frame, so perf skips their callers. */
KEEP static unsigned hash(unsigned key) {
  for (int i = 0; i < 400; i++) key = key * 31 + (key >> 7);
  return key;
}

KEEP static void escape(int from, int to) {
  for (int i = from; i < to; i++) page[i] = page[i] == '<' ? ' ' : page[i] + sink;
}

KEEP static void find_session(int id) { sink += hash(id) + hash(id + 1); }

KEEP static void find_price(int item) {
  for (int i = 0; i < 60; i++) sink += i;
  sink += hash(item);
}

KEEP static void render_row(int item) {
  find_price(item);
  for (int i = 0; i < 1100; i++) sink += item;
}

KEEP static void render_page(int id) {
  for (int row = 0; row < 6; row++) render_row(id + row);
  escape(0, 1500);
  sink++;
}

/* Long category paths recurse past the kernel's limit of 127 frames. */
KEEP static void walk_categories(int depth) {
  if (depth > 0) walk_categories(depth - 1);
  else render_row(depth);
  for (int i = 0; i < 6; i++) sink += depth;
}

/* The library is built without frame pointers. */
KEEP static void send_page(void) { sink += pack(page, sizeof page); }

KEEP static void serve(int id) {
  find_session(id);
  render_page(id);
  walk_categories(id % 2 ? 140 : 4);
  send_page();
  sink++;
}

KEEP int main(void) {
  for (int id = 0; id < 150000; id++) serve(id);
  return 0;
}

__asm__(".globl _start\n.type _start, @function\n_start:\n"
        ".cfi_startproc\n.cfi_undefined rip\n"
        "xor %ebp, %ebp\ncall main\nmov %eax, %edi\nmov $60, %eax\nsyscall\n"
        ".cfi_endproc\n.size _start, . - _start");
