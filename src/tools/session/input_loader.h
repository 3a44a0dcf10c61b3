// Which file goes to which input of a runner.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "src/tools/io/formats/npz.h"
#include "src/tools/io/numbers.h"
#include "src/tools/session/media_input.h"
#include "src/tools/session/session.h"

namespace keel::tools {

// A value for the input with this name. Those without one go to the inputs that remain, in order.
template <typename Value>
struct ForInput {
  std::optional<std::string> name;
  Value value;
};

struct InputOptions {
  std::vector<ForInput<std::string>> files;
  std::vector<ForInput<Shape>> shapes;
  std::vector<ForInput<ValueRange>> ranges;  // Of seeded values.
  // Names for the inputs in their order, which count where the model has no such name.
  std::vector<std::string> aliases;
  std::optional<uint64_t> seed;  // Without one, an input that has no file is rejected.
  bool may_convert = false;      // An array of another type.
  MediaOptions media;
};

void resize_inputs(Runner& runner, const InputOptions& options);

// True for the extension of a format that an input may have.
bool has_input_extension(std::string_view path);

// A picture that went into an input.
struct SourcePicture {
  Placement placement;
  std::string bytes;  // Of its file.
};

// Applies the options' shapes, and reads each of their files once, however many inputs and samples
// it serves.
class InputLoader {
 public:
  // With `takes_samples`, the first input that has no file is left for set_sample.
  InputLoader(Session& session, const InputOptions& options, bool takes_samples);

  // One array for each input.
  std::vector<Array> take_inputs() &&;
  // Sets every input of a runner, and returns the sample if it is a picture. Thread-safe.
  std::optional<SourcePicture> set_sample(Runner& runner, const std::string& path) const;
  // The first picture among the options' files.
  const std::optional<SourcePicture>& picture() const { return fixed_.picture; }
  std::set<std::string> preprocessing() const { return log_->steps(); }

 private:
  struct LoadedInputs {
    std::vector<std::optional<Array>> arrays;  // One for each input.
    std::optional<SourcePicture> picture;
  };

  // Reads the file for the inputs `named`. An .npz also serves those of `open` that it has.
  void read(const std::string& path, const std::vector<size_t>& named, const std::set<size_t>& open,
            LoadedInputs& loaded) const;
  Array decode(size_t index, const std::string& path, std::string_view bytes,
               std::optional<SourcePicture>& picture) const;
  Array read_archive(size_t index, Npz& archive) const;
  [[noreturn]] void reject_missing(size_t index) const;

  MediaOptions media_;
  bool may_convert_;
  std::unique_ptr<PreprocessingLog> log_;
  std::vector<InputTarget> targets_;  // One for each input.
  LoadedInputs fixed_;
  size_t sample_input_ = SIZE_MAX;
  std::set<size_t> open_to_sample_;
};

std::vector<Array> load_inputs(Session& session, const InputOptions& options);

void set_inputs(Runner& runner, const std::vector<Array>& inputs);

}  // namespace keel::tools
