#include <map>
#include <stdexcept>
#include <vector>

long tally(const std::vector<int> &values) {
  std::map<int, long> counts;
  for (int value : values) counts[value % 31]++;
  if (counts.empty()) throw std::logic_error("nothing to count");
  return counts.rbegin()->second;
}

// Never called: with --gc-sections its debug information stays behind at address 0.
long dropped(std::map<long, std::vector<int>> &groups) {
  std::map<long, std::vector<int>> copy = groups;
  copy[3].resize(40);
  return copy.size() + tally(copy[4]);
}
