#pragma once

#include "bundle/model_bundle.h"
#include "language/transcripts.h"

namespace senone {

// Gives the bundle a trigram of the training transcripts, without the words that cannot be spelt. If it comes
// from an earlier run, that run's n-gram is mixed in, and its words stay in the lexicon if the units have
// their phones. The bundle's lexicon must be the one that the transcripts were read with.
void KeepTrainedWords(const Transcripts& transcripts, ModelBundle& bundle);

}  // namespace senone
