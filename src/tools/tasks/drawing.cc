#include "src/tools/tasks/drawing.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"
#include "src/tools/tasks/skeleton.h"

namespace keel::tools {
namespace {

using Colour = std::array<uint16_t, 3>;

constexpr Colour kBlack = {0, 0, 0};
constexpr Colour kWhite = {255, 255, 255};

// Light enough for black text, and far apart in hue for neighbouring classes.
Colour colour_of(size_t label) {
  constexpr Colour kColours[] = {{60, 230, 90},   {255, 110, 200}, {70, 190, 255},  {255, 215, 40},
                                 {255, 120, 80},  {60, 235, 220},  {190, 150, 255}, {190, 240, 60},
                                 {255, 170, 170}, {140, 160, 255}, {255, 165, 30}};
  return kColours[label % std::size(kColours)];
}

// The font has only ASCII.
std::string drawable_name(size_t label, const Labels& labels) {
  constexpr size_t kLongest = 40;
  const std::string name = labels.name(label);
  const bool is_ascii = std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; });
  return is_ascii && name != std::to_string(label) ? shortened(name, kLongest)
                                                   : fmt::format("class {}", label);
}

// Shapes are cut off at the edges, whatever their coordinates.
class Canvas {
 public:
  explicit Canvas(Image& image)
      : image_(image), pen_(std::max((image.width + image.height) / 500, 1)) {}

  // The width of a thin line, which grows with the picture.
  double pen() const { return pen_; }
  double caption_height() const { return (kTextHeight + 2) * pen_; }

  void fill(const Box& box, const Colour& colour) {
    const auto edge = [](double place, int size) {
      return static_cast<int>(std::lround(std::fmin(std::fmax(place, 0), size)));
    };
    const int left = edge(box.x, image_.width);
    const int right = edge(box.x + box.width, image_.width);
    for (int y = edge(box.y, image_.height); y < edge(box.y + box.height, image_.height); ++y) {
      for (int x = left; x < right; ++x) {
        std::ranges::copy(colour, &image_.samples[image_.offset(x, y)]);
      }
    }
  }

  void outline(const Box& box, const Colour& colour) {
    const double line = pen_ + 1;
    fill({box.x, box.y, box.width, line}, colour);
    fill({box.x, box.y + box.height - line, box.width, line}, colour);
    fill({box.x, box.y, line, box.height}, colour);
    fill({box.x + box.width - line, box.y, line, box.height}, colour);
  }

  void disc(double x, double y, double radius, const Colour& colour) {
    for (int row = 0; row < 2 * radius; ++row) {
      const double above = radius - row - 0.5;
      const double reach = std::sqrt(std::max(radius * radius - above * above, 0.0));
      fill({x - reach, y - radius + row, 2 * reach, 1}, colour);
    }
  }

  void line(const Keypoint& from, const Keypoint& to, const Colour& colour) {
    const int steps = static_cast<int>(
        std::fmin(std::hypot(to.x - from.x, to.y - from.y), image_.width + image_.height));
    for (int i = 0; i < steps; ++i) {
      const double share = static_cast<double>(i) / steps;
      disc(std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share), pen_, colour);
    }
  }

  // Moved into the picture if it would stick out.
  void caption(double x, double y, std::string_view text, const Colour& colour) {
    const std::vector<Box> strokes = text_strokes(text);
    double width = 0;
    for (const Box& stroke : strokes) width = std::max(width, (stroke.x + stroke.width + 4) * pen_);
    x = std::round(std::fmax(std::fmin(x, image_.width - width), 0));
    y = std::round(std::fmax(y, 0));
    fill({x, y, width, caption_height()}, colour);
    for (const Box& stroke : strokes) {
      fill({x + (stroke.x + 2) * pen_, y + (stroke.y + 2) * pen_, stroke.width * pen_,
            stroke.height * pen_},
           kBlack);
    }
  }

 private:
  Image& image_;
  int pen_;
};

void draw_keypoints(Canvas& canvas, const std::vector<Keypoint>& points, const Colour& colour) {
  const auto is_seen = [](const Keypoint& each) { return each.score >= kLeastKeypointScore; };
  const Skeleton skeleton = skeleton_of(points.size());
  for (const auto& [from, to] : skeleton.bones) {
    if (is_seen(points[from]) && is_seen(points[to])) canvas.line(points[from], points[to], colour);
  }
  for (const Keypoint& each : points) {
    if (!is_seen(each)) continue;
    if (!skeleton.bones.empty()) canvas.disc(each.x, each.y, 2 * canvas.pen() + 1, kWhite);
    canvas.disc(each.x, each.y, canvas.pen() + 0.5, colour);
  }
}

void draw_objects(Image& picture, const Answer& answer, const Labels& labels) {
  Canvas canvas(picture);
  const double across = static_cast<double>(picture.width) / answer.width;
  const double down = static_cast<double>(picture.height) / answer.height;
  // The surest last, and so on top.
  for (auto each = answer.objects.rbegin(); each != answer.objects.rend(); ++each) {
    const Colour colour = colour_of(each->label);
    const Box box = {each->box.x * across, each->box.y * down, each->box.width * across,
                     each->box.height * down};
    std::vector<Keypoint> points = each->keypoints;
    for (Keypoint& point : points) point = {point.x * across, point.y * down, point.score};
    draw_keypoints(canvas, points, colour);
    if (!points.empty()) continue;
    canvas.outline(box, colour);
    const std::string score = std::isnan(each->score) ? "" : fmt::format(" {:.2f}", each->score);
    canvas.caption(box.x, box.y - canvas.caption_height(),
                   drawable_name(each->label, labels) + score, colour);
  }
}

// Class 0 is the background in nearly every data set, and keeps its colours.
void draw_mask(Image& picture, const ClassMap& mask, const Labels& labels) {
  constexpr size_t kMostCaptions = 8;
  const ClassMap fitted = project(mask, whole_picture(picture.width, picture.height));
  for (size_t i = 0; i < fitted.classes.size(); ++i) {
    const uint16_t label = fitted.classes[i];
    if (label == 0 || label == ClassMap::kNone) continue;
    const Colour colour = colour_of(label);
    for (size_t channel = 0; channel < colour.size(); ++channel) {
      uint16_t& sample = picture.samples[3 * i + channel];
      sample = static_cast<uint16_t>((sample + colour[channel]) / 2);
    }
  }
  Canvas canvas(picture);
  size_t captions = 0;
  for (const auto& [label, pixels] : class_areas(fitted)) {
    if (label == 0 || captions == kMostCaptions) continue;
    canvas.caption(0, canvas.caption_height() * captions++, drawable_name(label, labels),
                   colour_of(label));
  }
}

void draw_classes(Image& picture, const std::vector<double>& scores, const Labels& labels) {
  constexpr size_t kShown = 3;
  Canvas canvas(picture);
  size_t row = 0;
  for (const size_t label : top_classes(scores, kShown)) {
    canvas.caption(0, canvas.caption_height() * row++,
                   fmt::format("{} {:.2f}", drawable_name(label, labels), scores[label]), kWhite);
  }
}

}  // namespace

ImageFormat format_to_draw(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".png") return ImageFormat::kPng;
  if (extension == ".jpg" || extension == ".jpeg") return ImageFormat::kJpeg;
  if (extension == ".bmp") return ImageFormat::kBmp;
  reject("--draw takes a .png, .jpg or .bmp file, not '{}'", path);
}

Image draw(Image picture, const Answer& answer, const Labels& labels) {
  for (uint16_t& sample : picture.samples) sample /= picture.white / 255;
  picture.white = 255;
  draw_objects(picture, answer, labels);
  if (!answer.mask.classes.empty()) draw_mask(picture, answer.mask, labels);
  if (answer.task == Task::kClassification && answer.values.size() == labels.size()) {
    draw_classes(picture, answer.values, labels);
  }
  return picture;
}

}  // namespace keel::tools
