#include "train/run/report.h"

#include <fmt/format.h>

#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <cmath>
#include <functional>

#include "train/run/chart.h"

namespace senone {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1, td { overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid #8884 }
.numbers th, .numbers td { text-align: right; overflow-wrap: normal }
td:first-child { min-width: 4.5em }
.table { overflow-x: auto }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 1rem; margin-top: 2rem }
figure { margin: 0 } figcaption span { margin-left: .6rem }
svg text { font-size: 11px; fill: currentColor } .grid { stroke: #8884 }
polyline { fill: none; stroke: currentColor; stroke-width: 1.5 } circle { fill: currentColor }
.curve0 { color: #2f7ed8 } .curve1 { color: #d9730d }
)";

using Row = std::vector<std::string>;

std::string Escaped(const std::string& text) {
  return boost::property_tree::xml_parser::encode_char_entities(text);
}

// Every text on the page but the title goes through here.
std::string Table(std::string_view style, const Row& heading, const std::vector<Row>& rows) {
  std::string html = fmt::format(R"(<div class="table"><table class="{}">)", style);
  const auto add = [&](std::string_view tag, const Row& row) {
    html += "<tr>";
    for (const std::string& cell : row) html += fmt::format("<{0}>{1}</{0}>", tag, Escaped(cell));
    html += "</tr>\n";
  };
  if (!heading.empty()) add("th", heading);
  for (const Row& row : rows) add("td", row);
  return html + "</table></div>\n";
}

std::string Number(double value, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "-";
}

std::string Charts(const ReportContents& contents) {
  // The initial model and epochs that diverged would flatten the rest.
  const auto curve = [&](const std::string& label, const std::function<double(const EpochRecord&)>& value) {
    Curve result{label, {}};
    for (const EpochRecord& record : contents.history) {
      if (record.epoch > 0 && record.verdict != Verdict::kDiverged)
        result.points.emplace_back(record.epoch, value(record));
    }
    return result;
  };
  const auto both_sets = [&](const std::string& title, double (EpochResult::*figure)() const) {
    return Chart(title, {curve("train", [&](const EpochRecord& r) { return (r.train.*figure)(); }),
                         curve("cv", [&](const EpochRecord& r) { return (r.cv.*figure)(); })});
  };
  return fmt::format(
      R"(<div class="charts">{}{}{}{}</div>)", both_sets("Loss", &EpochResult::Loss),
      contents.objective == Objective::kXent ? both_sets("Frame accuracy, %", &EpochResult::Accuracy)
      : TakesTranscripts(contents.objective)
          ? Chart("Errors in phones or letters, %",
                  {curve("cv", [](const EpochRecord& r) { return r.cv.PhoneErrorRate(); })})
          : "",
      Chart("Learning rate", {curve("", [](const EpochRecord& r) { return r.learn_rate; })}),
      Chart("Seconds",
            {curve("training", [](const EpochRecord& r) { return r.train.seconds; }),
             curve("waiting for data", [](const EpochRecord& r) { return r.train.waiting_seconds; })}));
}

std::string Epochs(const ReportContents& contents) {
  const auto accuracy = [&](const EpochResult& result) {
    return Number(contents.objective == Objective::kXent ? result.Accuracy() : result.PhoneErrorRate(), 2);
  };
  std::vector<Row> rows;
  for (const EpochRecord& r : contents.history) {
    const bool trained = r.epoch > 0;
    rows.push_back({std::to_string(r.epoch), trained ? fmt::format("{:.3g}", r.learn_rate) : "-",
                    Number(r.train.Loss(), 4), accuracy(r.train), Number(r.cv.Loss(), 4), accuracy(r.cv),
                    Number(r.train.FramesPerSecond(), 0), Number(trained ? r.train.waiting_seconds : NAN, 2),
                    trained ? NameOf(r.verdict) : ""});
  }
  return "<h2>Epochs</h2>" +
         Table("numbers",
               {"Epoch", "Rate", "Train loss", "Train %", "cv loss",
                TakesTranscripts(contents.objective) ? "cv errors, %" : "cv %", "Frames/s", "Waited, s", ""},
               rows);
}

std::string Confusions(const std::vector<Confusion>& confusions) {
  if (confusions.empty()) return "";
  std::vector<Row> rows;
  rows.reserve(confusions.size());
  for (const Confusion& c : confusions) {
    rows.push_back({std::to_string(c.target), std::to_string(c.chosen), std::to_string(c.frames),
                    Number(100.0 * c.frames / c.target_frames, 1)});
  }
  return "<h2>Most confused classes</h2><p>The final model, on the start of the cross-validation set.</p>" +
         Table("numbers", {"Target", "Taken for", "Frames", "% of the target's"}, rows);
}

std::string FitsTable(const std::vector<Fit>& fits) {
  if (fits.empty()) return "";
  std::vector<Row> rows;
  rows.reserve(fits.size());
  for (const Fit& fit : fits)
    rows.push_back({fit.key, Number(fit.loss, 3), std::to_string(fit.edits), std::to_string(fit.phones)});
  return "<h2>Worst fits</h2><p>Under the final model. Check these transcripts against their audio.</p>" +
         Table("words", {"Utterance", "Loss", "Errors", "Phones or letters"}, rows);
}

std::string Skipped(const std::vector<SkippedUtterance>& skipped) {
  std::vector<Row> rows;
  rows.reserve(skipped.size());
  for (const SkippedUtterance& utterance : skipped) rows.push_back({utterance.key, utterance.reason});
  return "<h2>Skipped utterances</h2>" +
         (rows.empty() ? "<p>None.</p>" : Table("words", {"Utterance", "Reason"}, rows));
}

}  // namespace

std::string ReportHtml(const ReportContents& contents) {
  std::vector<Row> facts;
  facts.reserve(contents.facts.size());
  for (const auto& [name, value] : contents.facts) facts.push_back({name, value});
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style>
<h1>{0}</h1>
{2}{3}{4}{5}{6}</html>
)",
                     Escaped(contents.title), kStyle, Table("words", {}, facts), Charts(contents),
                     Epochs(contents), Confusions(contents.confusions) + FitsTable(contents.worst_fits),
                     Skipped(contents.skipped));
}

}  // namespace senone
