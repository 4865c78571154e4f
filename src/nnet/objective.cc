#include "nnet/objective.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

// The columns that one softmax gives.
struct SoftmaxBlock {
  int first, end;
  const Layer* layer;
};

void FindFinalSoftmaxes(std::span<const Layer> layers, int first, std::vector<SoftmaxBlock>& found) {
  const Layer& last = layers.back();
  if (EndsInSoftmax(layers)) found.push_back({first, first + last.output_dim, &last});
  if (last.Is("BlockSoftmax")) {
    for (const int size : last.indices) {
      found.push_back({first, first + size, &last});
      first += size;
    }
  }
  if (last.Is("ParallelComponent")) {
    for (const Model& branch : last.nested) {
      FindFinalSoftmaxes(branch.layers, first, found);
      first += branch.OutputDim();
    }
  }
}

// Cuts the columns from `first` up to `end` into whole softmaxes, or returns nothing if they are not that.
std::vector<int> SoftmaxEdges(std::span<const SoftmaxBlock> blocks, int first, int end, LayerSet& used) {
  std::vector<int> edges = {first};
  for (const SoftmaxBlock& block : blocks) {
    if (block.first != edges.back() || block.end > end) continue;
    edges.push_back(block.end);
    used.insert(block.layer);
  }
  return edges.back() == end ? edges : std::vector<int>();
}

// The network either does all of a BlockSoftmax or none of it.
void RequireOwnSoftmaxes(const LossPlan& plan, std::span<const SoftmaxBlock> blocks) {
  for (const auto& [task, edges] : plan.parts) {
    for (const SoftmaxBlock& block : blocks) {
      if (task.objective == Objective::kMse && plan.softmaxes.contains(block.layer) &&
          block.first < edges.back() && edges.front() < block.end) {
        Fail(
            "--objective-function: an xent task and an mse task share a <BlockSoftmax>; give each its own "
            "network in a <ParallelComponent>");
      }
    }
  }
}

}  // namespace

std::vector<Task> ParseTasks(std::string_view text) {
  std::string with_commas(text);
  std::ranges::replace(with_commas, ':', ',');
  const std::vector<std::string> words = Split(with_commas, ',');
  if (words.size() < 4 || words.size() % 3 != 1 || words[0] != "multitask")
    Fail("expected xent, mse or multitask,xent|mse,DIM,WEIGHT,..., found {}", Quoted(text));
  std::vector<Task> tasks;
  for (std::size_t i = 1; i < words.size(); i += 3) {
    if (words[i] != "xent" && words[i] != "mse") Fail("expected xent or mse, found {}", Quoted(words[i]));
    const Task task{words[i] == "xent" ? Objective::kXent : Objective::kMse, Parse<int>(words[i + 1]),
                    Parse<float>(words[i + 2])};
    if (task.dim < 1) Fail("a task has {} outputs", task.dim);
    if (!std::isfinite(task.weight) || task.weight < 0) Fail("a task has the weight {}", task.weight);
    tasks.push_back(task);
  }
  return tasks;
}

bool EndsInSoftmax(std::span<const Layer> layers) {
  return !layers.empty() && (layers.back().Is("Softmax") || layers.back().Is("HiddenSoftmax"));
}

LossPlan PlanLoss(std::span<const Layer> layers, Objective objective, std::span<const Task> tasks) {
  const int outputs = layers.back().output_dim;
  const Task only{objective, outputs};
  LossPlan plan{.multitask = !tasks.empty()};
  if (tasks.empty()) tasks = {&only, 1};
  std::int64_t total = 0;
  for (const Task& task : tasks) total += task.dim;
  if (total != outputs)
    Fail("the tasks of --objective-function have {} outputs, but the model has {}", total, outputs);

  std::vector<SoftmaxBlock> blocks;
  FindFinalSoftmaxes(layers, 0, blocks);
  int first = 0;
  for (const Task& task : tasks) {
    const int end = first + task.dim;
    plan.parts.push_back({task, task.objective == Objective::kMse
                                    ? std::vector{first, end}
                                    : SoftmaxEdges(blocks, first, end, plan.softmaxes)});
    if (plan.parts.back().edges.empty() && plan.multitask) {
      Fail(
          "--objective-function: task {} is xent, but outputs {} to {} do not come from softmaxes of their "
          "own",
          plan.parts.size(), first, end - 1);
    }
    if (plan.parts.back().edges.empty())
      Fail(
          "{} needs a model that ends in <Softmax>; for other outputs use "
          "--objective-function=mse",
          TakesTranscripts(objective) ? "training on transcripts" : "cross-entropy");
    first = end;
  }
  RequireOwnSoftmaxes(plan, blocks);
  return plan;
}

}  // namespace senone
