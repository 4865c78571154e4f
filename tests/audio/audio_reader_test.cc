#include "audio/files/audio_reader.h"

#include <fmt/format.h>
#include <sndfile.h>

#include "audio/audio_files.h"
#include "base/random.h"
#include "io/text_table.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class AudioReaderTest : public InScratchFolder {
 protected:
  static std::vector<float> Decoded(const std::string& location, int channel = AudioReader::kAllChannels,
                                    std::optional<int> bare_rate = {}) {
    AudioReader reader(location, bare_rate);
    std::vector<float> samples;
    while (reader.NextBlock()) std::ranges::copy(reader.Samples(channel), std::back_inserter(samples));
    return samples;
  }

  static std::vector<float> DecodedBytes(const std::string& bytes) {
    PutFile("audio", bytes);
    const std::vector<float> samples = Decoded("audio");
    EXPECT_TRUE(Decoded("cat audio |") == samples);
    return samples;
  }

  static std::string FaultOf(const std::string& bytes) {
    PutFile("audio", bytes);
    return ErrorOf([] { Decoded("audio"); });
  }

  // Three seconds of noise, as libsndfile writes them.
  static std::string Encoded(int format) {
    Random random(format);
    std::vector<float> samples(48000);
    for (float& sample : samples) sample = static_cast<float>(random() % 128) / 256;
    SF_INFO info{.samplerate = 16000, .channels = 1, .format = format};
    SNDFILE* const file = sf_open("encoded", SFM_WRITE, &info);
    EXPECT_EQ(sf_write_float(file, samples.data(), std::ssize(samples)), 48000) << sf_strerror(file);
    sf_close(file);
    return FileBytes("encoded");
  }

  static std::vector<float> AsLibsndfileReads(const std::string& name) {
    SF_INFO info{};
    SNDFILE* const file = sf_open(name.c_str(), SFM_READ, &info);
    std::vector<float> samples(info.frames);
    samples.resize(sf_read_float(file, samples.data(), info.frames));
    sf_close(file);
    for (float& sample : samples) sample *= 32768;
    return samples;
  }
};

TEST_F(AudioReaderTest, ReadsEachFormatWholeAndRefusesItCutShort) {
  for (const int format : {SF_FORMAT_WAV | SF_FORMAT_PCM_U8,
                           SF_FORMAT_WAV | SF_FORMAT_PCM_16,
                           SF_FORMAT_WAVEX | SF_FORMAT_PCM_24,
                           SF_FORMAT_WAV | SF_FORMAT_PCM_32,
                           SF_FORMAT_WAV | SF_FORMAT_FLOAT,
                           SF_FORMAT_WAVEX | SF_FORMAT_DOUBLE,
                           SF_FORMAT_WAV | SF_FORMAT_ULAW,
                           SF_FORMAT_WAV | SF_FORMAT_ALAW,
                           SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM,
                           SF_FORMAT_WAV | SF_FORMAT_GSM610,
                           SF_FORMAT_WAV | SF_FORMAT_PCM_16 | SF_ENDIAN_BIG,
                           SF_FORMAT_RF64 | SF_FORMAT_PCM_16,
                           SF_FORMAT_W64 | SF_FORMAT_PCM_16,
                           SF_FORMAT_AIFF | SF_FORMAT_PCM_16,
                           SF_FORMAT_AU | SF_FORMAT_ULAW,
                           SF_FORMAT_CAF | SF_FORMAT_PCM_16,
                           SF_FORMAT_NIST | SF_FORMAT_PCM_16,
                           SF_FORMAT_NIST | SF_FORMAT_ULAW,
                           SF_FORMAT_FLAC | SF_FORMAT_PCM_16,
                           SF_FORMAT_OGG | SF_FORMAT_VORBIS,
                           SF_FORMAT_OGG | SF_FORMAT_OPUS,
                           SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III}) {
    SCOPED_TRACE(fmt::format("{:x}", format));
    const std::string bytes = Encoded(format);
    const std::vector<float> samples = DecodedBytes(bytes);
    EXPECT_GE(samples.size(), 48000U);
    EXPECT_TRUE(samples == AsLibsndfileReads("encoded"));
    EXPECT_THAT(FaultOf(bytes.substr(0, bytes.size() * 3 / 4)),
                AllOf(HasSubstr("audio: "), HasSubstr("truncated")));
  }
}

TEST_F(AudioReaderTest, ReadsAWavToItsRealEnd) {
  const std::string list = "LIST" + RawBytes(4) + "INFO";
  for (const std::uint32_t stated : {0U, 0x7ffff000U, 0x80000000U, 0xffffffffU})
    EXPECT_THAT(DecodedBytes(WavBytes({-32768, 1, 32767}, 8000, 1, stated)), ElementsAre(-32768, 1, 32767));
  for (const std::string& end : {list, std::string("junk"), std::string(9000, '\0')})
    EXPECT_THAT(DecodedBytes(WavBytes({4, 5}, 8000) + end), ElementsAre(4, 5));
  EXPECT_THAT(DecodedBytes(WavBytes({}, 8000) + list), ElementsAre());
  EXPECT_EQ(DecodedBytes(WavBytes(std::vector<std::int16_t>(9000, 7), 8000, 1, 2000)).size(), 9000U);
  EXPECT_THAT(FaultOf(WavBytes({4}, 8000) + WavBytes({5}, 8000)), HasSubstr("another WAV file follows"));

  std::string compressed = Encoded(SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM);
  compressed.replace(compressed.find("data") + 4, 4, RawBytes(0));
  EXPECT_TRUE(DecodedBytes(compressed) == AsLibsndfileReads("encoded"));

  PutFile("cut", WavBytes({1, 2}, 8000, 1, 1000));
  EXPECT_THAT(Decoded("cat cut |"), ElementsAre(1, 2));  // A command's header may be a guess.
}

TEST_F(AudioReaderTest, ReadsAnMp3WithNoStatedLengthToItsEnd) {
  std::string frames;
  for (int i = 0; i < 200; ++i) frames += Mp3Frame(i < 20 ? 64 : 16);
  const std::string tag = std::string("ID3\3\0\0\0\0\1\0", 10) + std::string(128, '\0');
  testing::internal::CaptureStderr();
  EXPECT_EQ(DecodedBytes(frames).size(), 200U * 576);
  EXPECT_EQ(DecodedBytes(tag + frames + "TAG" + std::string(125, ' ')).size(), 200U * 576);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  testing::internal::CaptureStderr();
  EXPECT_EQ(DecodedBytes(frames.substr(0, frames.size() - 30)).size(), 199U * 576);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("audio: it ends within an MP3 frame"));
}

TEST_F(AudioReaderTest, ReadsAllOfCompressedFilesThatWereJoined) {
  const std::string vorbis = Encoded(SF_FORMAT_OGG | SF_FORMAT_VORBIS),
                    opus = Encoded(SF_FORMAT_OGG | SF_FORMAT_OPUS);
  EXPECT_EQ(DecodedBytes(vorbis + opus).size(), 96000U);
  const std::string mp3 = Encoded(SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III);
  EXPECT_GE(DecodedBytes(mp3 + mp3).size(), 96000U);
}

TEST_F(AudioReaderTest, AnArchivesEntryEndsBeforeTheNext) {
  const std::string wav = WavBytes({1, 2}, 8000),
                    next = "next " + WavBytes(std::vector<std::int16_t>(9000, 7), 8000);
  PutFile("kaldi.ark", "u " + wav + next);
  EXPECT_THAT(Decoded("kaldi.ark:2"), ElementsAre(1, 2));
  for (const std::string& file :
       {wav, Encoded(SF_FORMAT_FLAC | SF_FORMAT_PCM_16), Encoded(SF_FORMAT_OGG | SF_FORMAT_VORBIS)}) {
    const std::string entry = "u AUDIO\3" + RawBytes(file.size()).substr(0, 3) + file;
    PutFile("espnet.ark", entry + next);
    EXPECT_TRUE(Decoded("espnet.ark:2") == DecodedBytes(file));
    PutFile("espnet.ark", entry.substr(0, entry.size() - 1));
    EXPECT_THAT(ErrorOf([] { Decoded("espnet.ark:2"); }), HasSubstr("truncated"));
  }
}

TEST_F(AudioReaderTest, ChoosesOrAveragesChannelsAndTakesBareSamples) {
  PutFile("two", WavBytes({0, 10, 2, 12}, 8000, 2));
  EXPECT_THAT(Decoded("two", 1), ElementsAre(10, 12));
  EXPECT_THAT(Decoded("two", AudioReader::kAllChannels, 16000), ElementsAre(5, 7));
  EXPECT_THAT(ErrorOf([] { Decoded("two", 2); }), HasSubstr("two: there is no channel 2"));
  PutFile("bare", RawBytes(std::int16_t{-1}, std::int16_t{3}));
  EXPECT_THAT(Decoded("cat bare |", 0, 16000), ElementsAre(-1, 3));
}

TEST_F(AudioReaderTest, NamesWhatIsNoAudioAndAudioThatIsNoList) {
  EXPECT_EQ(FaultOf(""), "audio: it is empty");
  EXPECT_THAT(FaultOf("a list of some words"), HasSubstr("audio: cannot read it as audio"));
  EXPECT_THAT(FaultOf(WavBytes({1}, 1)), HasSubstr("the sample rate, 1 Hz"));
  PutFile("audio", WavBytes({1}, 8000));
  EXPECT_THAT(ErrorOf([] { Decoded("cat audio; false |"); }), HasSubstr("failed with status 1"));
  EXPECT_THAT(ErrorOf([] { TextTable("audio"); }), HasSubstr("audio: this is an audio file"));
}

}  // namespace
}  // namespace senone
