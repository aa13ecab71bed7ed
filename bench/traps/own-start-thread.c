/* A static program has functions of its own with the names of the C library's roots. */
#include "trap.h"

FUNCTION static void start_thread(void) { SPIN(LONG); }
FUNCTION static void thread_start(void) { SPIN(LONG); }
FUNCTION void launch(void) {
  CALL(start_thread());
  CALL(thread_start());
}

int main(void) { CALL(launch()); }
