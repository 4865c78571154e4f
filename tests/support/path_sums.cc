#include "support/path_sums.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace senone::reference {
namespace {

constexpr double kNever = -HUGE_VAL;

void AddInLogs(double& sum, double term) {
  if (term > sum) std::swap(sum, term);
  if (term > sum - 40) sum += std::log1p(std::exp(term - sum));
}

std::vector<double> LogsOfStates(const HmmGraph& graph, double HmmGraph::State::* weight) {
  std::vector<double> logs;
  logs.reserve(graph.states.size());
  for (const HmmGraph::State& state : graph.states) logs.push_back(std::log(state.*weight));
  return logs;
}

// onward(t, s) is for all that follows frame t in state s, the jump included.
Matrix64 PathsOnward(const HmmGraph& graph, const Matrix64& scores) {
  const int states = static_cast<int>(graph.states.size());
  const std::vector<double> leaks = LogsOfStates(graph, &HmmGraph::State::leak);
  std::vector<double> after_jump = LogsOfStates(graph, &HmmGraph::State::final);
  Matrix64 onward(scores.rows, states);
  for (int t = scores.rows - 1; t >= 0; --t) {
    double by_jumping = kNever;
    for (int s = 0; s < states; ++s) AddInLogs(by_jumping, leaks[s] + after_jump[s]);
    for (int s = 0; s < states; ++s) {
      AddInLogs(onward(t, s) = after_jump[s], by_jumping);
      after_jump[s] = scores(t, graph.states[s].stay) + onward(t, s);
    }
    for (const auto& [from, to, weight] : graph.arcs)
      AddInLogs(after_jump[from], std::log(weight) + scores(t, graph.states[to].enter) + onward(t, to));
  }
  return onward;
}

}  // namespace

Matrix64 LogSoftmax(const Matrix64& x) {
  std::vector<double> sums(x.rows, kNever);
  for (int t = 0; t < x.rows; ++t) {
    for (int c = 0; c < x.cols; ++c) AddInLogs(sums[t], x(t, c));
  }
  return Tabulate64(x.rows, x.cols, [&](int t, int c) { return x(t, c) - sums[t]; });
}

PathSum SumOverPaths(const HmmGraph& graph, const Matrix64& scores) {
  const int states = static_cast<int>(graph.states.size());
  const Matrix64 onward = PathsOnward(graph, scores);
  const std::vector<double> leaks = LogsOfStates(graph, &HmmGraph::State::leak);
  std::vector<double> arriving = LogsOfStates(graph, &HmmGraph::State::initial), so_far(states, kNever);
  PathSum sum{kNever, {scores.rows, scores.cols}};
  for (int s = 0; s < states; ++s)
    AddInLogs(sum.log_total, arriving[s] + scores(0, graph.states[s].enter) + onward(0, s));
  for (int t = 0; t < scores.rows; ++t) {
    double all = kNever;
    for (int s = 0; s < states; ++s) {
      const HmmGraph::State& state = graph.states[s];
      const double entered = arriving[s] + scores(t, state.enter), stayed = so_far[s] + scores(t, state.stay);
      sum.posteriors(t, state.enter) += std::exp(entered + onward(t, s) - sum.log_total);
      sum.posteriors(t, state.stay) += std::exp(stayed + onward(t, s) - sum.log_total);
      AddInLogs(so_far[s] = entered, stayed);
      AddInLogs(all, so_far[s]);
    }
    for (int s = 0; s < states; ++s) AddInLogs(so_far[s], all + leaks[s]);
    std::ranges::fill(arriving, kNever);
    for (const auto& [from, to, weight] : graph.arcs)
      AddInLogs(arriving[to], so_far[from] + std::log(weight));
  }
  return sum;
}

double LogTotalByEnumeration(const HmmGraph& graph, const Matrix64& scores) {
  // The weight of all that follows once frame t has been scored in a state.
  const std::function<double(int, int)> rest = [&](int t, int state) {
    double sum = 0;
    for (int s = 0; s < std::ssize(graph.states); ++s) {
      const double jump = (s == state ? 1 : 0) + graph.states[s].leak;
      if (jump == 0) continue;
      if (t + 1 == scores.rows) {
        sum += jump * graph.states[s].final;
        continue;
      }
      sum += jump * std::exp(scores(t + 1, graph.states[s].stay)) * rest(t + 1, s);
      for (const auto& [from, to, weight] : graph.arcs) {
        if (from == s)
          sum += jump * weight * std::exp(scores(t + 1, graph.states[to].enter)) * rest(t + 1, to);
      }
    }
    return sum;
  };
  double total = 0;
  for (int s = 0; const HmmGraph::State& state : graph.states)
    total += state.initial * std::exp(scores(0, state.enter)) * rest(0, s++);
  return std::log(total);
}

double CtcByEnumeration(std::span<const int> labels, const Matrix64& scores) {
  double total = kNever;
  for (int number = 0; number < std::lround(std::pow(scores.cols, scores.rows)); ++number) {
    std::vector<int> left;
    double score = 0;
    for (int t = 0, digits = number, last = 0; t < scores.rows; ++t, digits /= scores.cols) {
      const int output = digits % scores.cols;
      score += scores(t, output);
      if (output != 0 && output != last) left.push_back(output);
      last = output;
    }
    if (std::ranges::equal(left, labels)) AddInLogs(total, score);
  }
  return total;
}

HmmGraph TextbookCtcGraph(std::span<const int> labels) {
  HmmGraph graph;
  const int count = 2 * static_cast<int>(labels.size()) + 1;
  for (int s = 0; s < count; ++s) {
    const int output = s % 2 == 0 ? 0 : labels[s / 2];
    graph.states.push_back({output, output, s < 2 ? 1.0 : 0.0, s >= count - 2 ? 1.0 : 0.0});
    if (s > 0) graph.arcs.push_back({s - 1, s, 1});
    if (s > 1 && output != graph.states[s - 2].enter) graph.arcs.push_back({s - 2, s, 1});
  }
  return graph;
}

}  // namespace senone::reference
