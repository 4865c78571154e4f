// The fields of a prototype's line that are not settings: lists of numbers, and the names of other files.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "io/value_reader.h"
#include "model/model.h"
#include "model/model_budget.h"

namespace senone {

bool LineGoesOn(Input& input);

class PrototypeFields {
 public:
  using Words = std::map<std::string_view, std::vector<std::string>>;  // By the field's name.

  struct Files {
    const Catalog& catalog;
    ModelBudget& budget;
    std::function<Model(const std::string& name)> initialize;  // A model from another prototype.
  };

  PrototypeFields(Input& input, Layer& layer) : input_(input), layer_(layer) {}

  // Returns false, and reads nothing, if the next tag is no such field of the layer's type.
  bool ReadOne(ValueReader& reader);

  void RefuseCommands() const;

  // Once the layer has its dimensions and settings: gives it what the fields stand for.
  void Apply(const Files& files) const;

 private:
  Input& input_;
  Layer& layer_;
  Words words_;
};

}  // namespace senone
