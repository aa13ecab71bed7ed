#include "core.h"
#include <thread>

extern "C" FUNCTION void thread_leaf() { SPIN(); }
extern "C" FUNCTION void work() { CALL(thread_leaf()); }

int main() { std::thread([] { CALL(work()); }).join(); }
