#include "data/spoken_corpus.h"

#include <cmath>
#include <utility>

namespace senone {

void SpokenCorpus::Note(const std::string& key, const Examples& one) {
  bands_ = one.features.cols;
  sources_.push_back(
      {one.lengths[0], one.fewest_frames[0], acoustics_ ? acoustics_->LevelOf(one.features) : 0});
  fits_.push_back({key});
}

GraphObjective SpokenCorpus::Objective() {
  constexpr double kLeak = 0.01;
  const Units& units = transcripts_.GetUnits();
  GraphObjective objective{transcripts_.Denominator(kLeak), {}, {}};
  for (int output = 0; output < units.NumOutputs(); ++output)
    objective.phone_of_output.push_back(units.PhoneOfOutput(output));
  objective.judge = [this](int number, double loss, std::span<const int> phones) {
    Fit& fit = fits_[number];
    fit.loss = loss;
    fit.edits = transcripts_.EditsFrom(fit.key, phones);
    fit.phones = transcripts_.EditsFrom(fit.key, {});
    return GraphObjective::Errors{fit.edits, fit.phones};
  };
  return objective;
}

BandLayout SpokenCorpus::Bands(const HostMatrix& moments) const {
  return {{moments.Row(0).begin(), moments.Row(0).end()}, acoustics_ ? acoustics_->bands_in_1127_mels : 1};
}

UtteranceSource SpokenCorpus::Distorted(Device& device, UtteranceSource source, const Draws& draws) {
  const Augmenter* const augmenter =
      augmenter_ ? &*augmenter_
                 : &augmenter_.emplace(device, augment_, bands_, acoustics_ ? &*acoustics_ : nullptr);
  return [this, augmenter, source = std::move(source), draws = draws, done = std::size_t{0}]() mutable {
    std::vector<Utterance> utterances = source();
    for (Utterance& utterance : utterances) {
      const float share = static_cast<float>(done++) / static_cast<float>(draws.count);
      const float harshness =
          Clamp(std::lerp(draws.first_harshness, draws.last_harshness, share), 0.0F, 1.0F);
      const auto [distortion, frames] =
          (*augmenter)(sources_[utterance.whole.number], harshness, draws.random);
      utterance.whole.distortion = distortion;
      utterance.whole.frames = frames;
    }
    return utterances;
  };
}

}  // namespace senone
