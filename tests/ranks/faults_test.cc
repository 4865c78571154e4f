#include <array>
#include <future>

#include "base/scratch.h"
#include "ranks/fail_together.h"
#include "ranks/watchdog.h"

namespace senone {
namespace {

// Rank 0 of two. The other sends a message, as EachList does: first its size, then its bytes.
class RanksWithPeer final : public Ranks {
 public:
  explicit RanksWithPeer(std::string message) : message_(std::move(message)) { count_ = 2; }

 private:
  void Gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    const std::array size{message_.size()};
    const std::span<const std::byte> peers = calls_++ == 0
                                                 ? std::span<const std::byte>(std::as_bytes(std::span(size)))
                                                 : std::as_bytes(std::span(message_));
    std::ranges::copy(peers, std::ranges::copy(own, all.begin()).out);
  }

  std::string message_;
  int calls_ = 0;
};

TEST(RankFaults, ReachEveryRank) {
  RanksWithPeer well(""), failed("the peer's fault"), failed_too("the peer's fault");
  EXPECT_NO_THROW(FailTogether(well, [] {}));
  EXPECT_EQ(ErrorOf([&] { FailTogether(failed, [] {}); }), "the peer's fault");
  EXPECT_EQ(ErrorOf([&] { FailTogether(failed_too, [] { throw Error("its own"); }); }), "its own");
}

TEST(RankFaults, AreFoundWhileTheMainThreadWaits) {
  std::promise<std::string> reported;
  const Watchdog watchdog(
      [checks = 0] mutable {
        if (++checks == 2) throw Error("the network is down");
      },
      [&](const Error& error) { reported.set_value(error.what()); });
  EXPECT_EQ(reported.get_future().get(), "the network is down");
}

}  // namespace
}  // namespace senone
