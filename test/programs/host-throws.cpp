// An exception passes through a function that also ends in a tail call.
#include <cstdio>
#include <stdexcept>

volatile int total;

namespace shop {
__attribute__((noinline)) int refund(int amount) {
  if (amount == 3) throw std::runtime_error("three");
  total += amount;
  return -amount;
}

struct Till {
  int charge(int amount);
  int charge(const char *code);
};

__attribute__((noinline)) int Till::charge(int amount) {
  if (amount > 1) return refund(amount);
  total++;
  return amount;
}

__attribute__((noinline)) int Till::charge(const char *code) { return total + code[0]; }
} // namespace shop

int main(int argc, char **argv) {
  shop::Till till;
  for (int amount = argc; amount <= 4; amount++) {
    try {
      total = till.charge(amount);
    } catch (const std::exception &) {
      std::puts("caught");
    }
  }
  total = shop::refund(argc + 8) + till.charge(argv[0]);
}
