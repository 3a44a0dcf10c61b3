// Takes the place of ../media in a program that is built without its libraries.
#include "src/tools/common/failure.h"
#include "src/tools/io/formats/audio.h"
#include "src/tools/io/formats/image.h"

namespace keel::tools {
namespace {

[[noreturn]] void refuse(std::string_view media) {
  reject("this build of keel cannot read {}; give the input as a .npy file, or use --seed", media);
}

[[noreturn]] void refuse_to_draw() { reject("this build of keel cannot draw pictures"); }

}  // namespace

Image decode_image(std::string_view /*bytes*/, int /*channels*/) { refuse("pictures"); }
std::string encode_image(const Image& /*image*/, ImageFormat /*format*/) { refuse_to_draw(); }
std::vector<Box> text_strokes(std::string_view /*ascii*/) { refuse_to_draw(); }
Audio decode_wav(std::string /*bytes*/) { refuse("sound"); }
Audio resample(const Audio& /*audio*/, int /*sample_rate*/) { refuse("sound"); }

}  // namespace keel::tools
