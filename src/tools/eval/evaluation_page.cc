#include "src/tools/eval/evaluation_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "src/tools/eval/figures.h"
#include "src/tools/io/files.h"
#include "src/tools/report/web/page.h"
#include "src/tools/session/label_file.h"
#include "src/tools/tasks/drawing.h"

namespace keel::tools {
namespace {

Labels labels_of(const EvaluationResults& results) {
  std::vector<std::string> names;
  for (const auto& [index, name] : results.labels) {
    if (std::cmp_greater_equal(index, kMostClasses)) break;
    names.resize(index);
    names.push_back(name);
  }
  return Labels(std::move(names));
}

Image thumbnail_of(const Image& picture) {
  constexpr double kLongestSide = 360;
  const double scale = kLongestSide / std::max(picture.width, picture.height);
  const auto side = [&](int size) { return std::max(static_cast<int>(size * scale), 1); };
  return resize(picture, side(picture.width), side(picture.height),
                {.filter = scale > 2 ? ResamplingFilter::kNearest : ResamplingFilter::kBilinear});
}

// JPEGs in hexadecimal: the truth and the prediction, or just the picture. None for a file that is
// no picture, or that lies on the machine of another shard.
Json pictures_of(const WorstCase& worst, const Labels& labels) {
  Json pictures = Json::array();
  if (!is_regular_file(worst.path)) return pictures;
  try {
    const std::string bytes = read_file(worst.path);
    if (!is_image(bytes)) return pictures;
    const Image thumbnail = thumbnail_of(decode_image(bytes, 3));
    for (const Answer* overlay : {&worst.expected, &worst.predicted}) {
      std::string text;
      for (const char byte : encode_image(draw(thumbnail, *overlay, labels), ImageFormat::kJpeg)) {
        text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
      }
      pictures.push(text);
      if (overlay->width == 0) break;
    }
  } catch (const Error&) {
    // The case is listed without them.
  }
  return pictures;
}

Json describe_metric(const Metric& metric) {
  return Json::object(
      {{"title", metric.title}, {"value", metric.value}, {"meaning", metric.meaning}});
}

Json describe_table(const MetricTable& table) {
  const auto describe_column = [](const MetricColumn& column) {
    return Json::object({{"key", column.key}, {"title", column.title}});
  };
  return Json::object({{"key", table.key},
                       {"title", table.title},
                       {"unit", table.unit},
                       {"columns", Json::array(table.columns, describe_column)}});
}

Json describe_curve(const NamedCurve& curve) {
  return Json::object({{"title", curve.title}, {"precision", Json::array(curve.precision)}});
}

}  // namespace

std::string to_html(const Evaluation& evaluation) {
  const Figures figures = figures_of(evaluation);
  const Labels labels = labels_of(evaluation.results);
  Json data = to_json(evaluation);
  data.set("outcomes", Json())  // Only merging needs them.
      .set("metrics", Json::array(figures.metrics, describe_metric))
      .set("tables", Json::array(figures.tables, describe_table))
      .set("curves", Json::array(figures.curves, describe_curve))
      .set("class_curves", Json::array(figures.class_curves, describe_curve))
      .set("pictures", Json::array(evaluation.results.worst_cases, [&](const WorstCase& each) {
             return pictures_of(each, labels);
           }));
  return render_page("evaluation", data);
}

}  // namespace keel::tools
