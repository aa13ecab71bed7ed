// Parses, prices and reports orders on two threads: containers, streams, regex, virtual calls and exceptions.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <unordered_map>
#include <vector>

struct Order {
  std::string item;
  int quantity;
  double price;
};

struct Rule {
  virtual ~Rule() = default;
  virtual double apply(const Order &order, double total) const = 0;
};

struct Bulk : Rule {
  double apply(const Order &order, double total) const override { return order.quantity > 50 ? total * 0.9 : total; }
};

struct Embargo : Rule {
  double apply(const Order &order, double total) const override {
    if (order.quantity % 41 == 0) throw std::invalid_argument("cannot ship " + order.item);
    return total;
  }
};

static std::string generate(std::mt19937 &random) {
  std::ostringstream text;
  for (int i = 0; i < 1500; i++) text << "item-" << random() % 400 << ' ' << random() % 100 << ' ' << random() % 9000 / 100.0 << '\n';
  return text.str();
}

static std::vector<Order> parse(const std::string &text) {
  static const std::regex shape(R"(([a-z]+-\d+) (\d+) ([\d.]+))");
  std::vector<Order> orders;
  std::istringstream lines(text);
  std::smatch fields;
  for (std::string line; std::getline(lines, line);) {
    if (std::regex_match(line, fields, shape)) orders.push_back({fields[1], std::stoi(fields[2]), std::stod(fields[3])});
  }
  return orders;
}

static size_t settle(std::vector<Order> orders, const std::function<double(const Order &)> &price) {
  std::map<std::string, double> totals;
  std::unordered_map<std::string, int> refusals;
  std::stable_sort(orders.begin(), orders.end(), [](const Order &a, const Order &b) { return a.item < b.item; });
  for (const Order &order : orders) {
    try {
      totals[order.item] += price(order);
    } catch (const std::exception &error) {
      refusals[error.what()]++;
    }
  }
  return totals.size() + refusals.size();
}

static void trade(int rounds) {
  std::mt19937 random(rounds);
  std::vector<std::unique_ptr<Rule>> rules;
  rules.push_back(std::make_unique<Bulk>());
  rules.push_back(std::make_unique<Embargo>());
  for (int round = 0; round < rounds; round++) {
    size_t lines = settle(parse(generate(random)), [&](const Order &order) {
      double total = order.quantity * order.price;
      for (const auto &rule : rules) total = rule->apply(order, total);
      return total;
    });
    if (lines == 0) std::abort();
  }
}

int main(int count, char **args) {
  int rounds = count > 1 ? std::atoi(args[1]) : 150;
  std::thread other(trade, rounds);
  trade(rounds);
  other.join();
}
