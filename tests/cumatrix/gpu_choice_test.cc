#include "cumatrix/cuda/gpu_choice.h"

#include <map>

#include "base/scratch.h"

namespace senone {
namespace {

// Cards as several processes see them.
class FakeGpus {
 public:
  void Add(int capability, std::size_t free_bytes, bool exclusive = false) {
    cards_.push_back({static_cast<int>(cards_.size()), "fake", capability, 100, exclusive});
    free_bytes_.push_back(free_bytes);
  }

  // `meanwhile` runs once, as soon as this process has opened a card.
  int Choose(int process, std::optional<int> turn = {}, std::function<void()> meanwhile = {}) {
    const auto open = [&](int index) -> std::expected<std::size_t, std::string> {
      if (cards_[index].exclusive && !users_[index].empty()) return std::unexpected("busy");
      users_[index].insert(process);
      if (meanwhile) std::exchange(meanwhile, nullptr)();
      return free_bytes_[index];
    };
    const int chosen = ChooseGpu(cards_, turn, {open, [&](int index) {
                                                  EXPECT_FALSE(cards_[index].exclusive);
                                                  users_[index].erase(process);
                                                }});
    for (const GpuCard& card : cards_) EXPECT_EQ(users_[card.index].contains(process), card.index == chosen);
    return chosen;
  }

 private:
  std::vector<GpuCard> cards_;
  std::vector<std::size_t> free_bytes_;
  std::map<int, std::set<int>> users_;
};

TEST(CardChoice, IsTheUsableCardWithTheMostFreeMemory) {
  FakeGpus gpus;
  gpus.Add(80, 10);
  gpus.Add(61, 90);
  gpus.Add(75, 30);
  gpus.Add(90, 20);
  EXPECT_EQ(gpus.Choose(0), 2);
  for (int turn = 0; const int expected : {0, 2, 3, 0}) {
    EXPECT_EQ(gpus.Choose(1 + turn, turn), expected);
    ++turn;
  }
}

TEST(CardChoice, GivesEachOfSeveralJobsThatStartTogetherAnExclusiveCard) {
  FakeGpus gpus;
  for (int i = 0; i < 3; ++i) gpus.Add(90, 100, /*exclusive=*/true);
  gpus.Add(70, 100);
  EXPECT_EQ(gpus.Choose(0, {}, [&] { EXPECT_EQ(gpus.Choose(1), 1); }), 0);
  EXPECT_EQ(gpus.Choose(2, /*turn=*/0), 2);
  EXPECT_EQ(
      ErrorOf([&] { gpus.Choose(3); }),
      "GPU 3 (fake): it is older than Turing; GPU 0 (fake): busy; GPU 1 (fake): busy; GPU 2 (fake): busy");
}

TEST(CardChoice, KeepsProductsApartWhereCublasNeedsIt) {
  for (const int capability : {100, 103, 110}) {
    for (const int version : {130002, 130100, 130200, 130201})
      EXPECT_FALSE(ProductsMayOverlap(capability, version));
    for (const int version : {130101, 130202, 130300, 140000})
      EXPECT_TRUE(ProductsMayOverlap(capability, version));
  }
  for (const int capability : {75, 90, 120}) EXPECT_TRUE(ProductsMayOverlap(capability, 130100));
}

}  // namespace
}  // namespace senone
