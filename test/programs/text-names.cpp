// Instantiates constructors, operators, lambdas and overloads, whose names demanglers write in different ways.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace {
struct Row2 {
  std::string name;
  bool operator<(const Row2 &other) const { return name < other.name; }
};
} // namespace

std::string label(int number) { return std::to_string(number); }
std::string label(const Row2 &row) { return row.name; }

int main(int count, char **) {
  std::map<std::string, std::vector<Row2>> table;
  auto &rows = table[label(count)];
  rows.push_back({"a"});
  std::sort(rows.begin(), rows.end(), [](const Row2 &a, const Row2 &b) { return b < a; });
  return label(rows[0]).size();
}
