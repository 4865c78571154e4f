#pragma once

#include <string>

#include "audio/front_end.h"
#include "data/augmenter.h"

namespace senone {

// The front end for a corpus that was recorded at that rate.
FrontEnd StandardFrontEnd(int recorded_rate);

// `noise` names recordings of noise, as OpenAudioFeatures takes them, or is empty.
Acoustics AcousticsOf(const FrontEnd& front_end, const std::string& noise, int threads);

}  // namespace senone
