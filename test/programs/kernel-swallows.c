/* Ways in which kernel code treats a callee's error. It is compiled and read, but never run. */
#define KEPT __attribute__((noipa))
#define IS_ERR(pointer) ((unsigned long)(pointer) >= -4095UL)

volatile int state;

KEPT int lookup(int key) { return state == key ? -2 : 0; }
KEPT int cleanup(void) { return state ? -2 : 0; }
KEPT void *find(int key) { return state == key ? (void *)-2L : (void *)&state; }
KEPT _Bool allowed(void) { return lookup(7) == 0; }

KEPT long passes_on(int key) {
  int error = lookup(key);
  if (error) return error;
  state = 1;
  return 0;
}

KEPT int swallows(int key) {
  int error = lookup(key);
  if (error && error != -2) return error;
  state = 1;
  return state == 3 ? -2 : 0;
}

KEPT int cleans_up(int key) {
  int error = lookup(key);
  cleanup();
  return error;
}

KEPT int translates(int key) {
  if (lookup(key)) return -22;
  state = 1;
  return 0;
}

KEPT int unwraps(int key) {
  int *found = find(key);
  return IS_ERR(found) ? (long)found : *found;
}

KEPT int asks(void) {
  if (!allowed()) return -1;
  state = 1;
  return 0;
}

KEPT int sometimes_swallows(int key) {
  int error = lookup(key);
  if (error && state == 5) return error;
  state = 1;
  return cleanup();
}

KEPT int tolerates(int key) {
  int error = lookup(key);
  return error == -2 ? 0 : error;
}

KEPT int check(int key) { return key == 3 ? -2 : tolerates(key); }

KEPT int loops(int count) {
  int error = 0;
  for (int key = 0; key < count && !error; key++) error = check(key);
  state = 1;
  return error;
}

KEPT int uses(int *found) { return IS_ERR(found) ? (long)found : state ? -1 : 0; }

KEPT int hands_on(int key) {
  int result = uses(find(key));
  state = 1;
  return result;
}
