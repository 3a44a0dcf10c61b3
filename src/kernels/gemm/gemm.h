// The GEMM C = epilogue(A * B) for every type of operand. A is M x K, and B is K x N.
//
//   const Config config(request, {.k = k, .n = n, .stride = k, .transposed = true}, m);
//   const Weights b = pack_constant(request, config, request.input(1));
//   ...
//   multiply({.config = config, .m = m, .a = {input, k, k}, .b = b.data(), .c = output,
//             .c_stride = n, .scratch = call.scratch}, call.threads);
//
// Sizes and strides count elements, unless their names say bytes. Every operand may be read up to
// kTailPadding past its end, and nothing outside C's rows and columns is written. `multiply`
// allocates nothing, and a sum does not depend on how C is divided among calls or threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <type_traits>
#include <vector>

#include "src/kernels/common/requantize.h"
#include "src/kernels/gemm/encoding.h"
#include "src/kernels/gemm/epilogue.h"
#include "src/kernels/gemm/half.h"
#include "src/kernels/kernel.h"

namespace keel::core::gemm {

struct Microkernel;

struct IndexRange {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// Part `index` of [0, count) cut into `parts` of nearly one size, at multiples of `unit`.
IndexRange part_of(int64_t count, int64_t parts, int64_t index, int64_t unit = 1);

// Into how many pieces to cut each thread's share of `work`, so that a faster thread can take some
// from a slower one. Each piece is worth the fresh start that it costs.
int64_t pieces_per_thread(double work, size_t threads);

// The types of A, B and C. Integer sums are exact.
enum class GemmType : uint8_t {
  kFloat32,
  kBfloat16,       // Floats too, but A and B are rounded to bfloat16 for the multiplications.
  kFloat16,        // A, C and the sums are float16. B is float32, and is rounded as it is packed.
  kInt8,           // A and C are int8 or uint8. B is either, or fewer bits that are widened.
  kInt16,          // A and C are symmetric int16, with the B of kInt8.
  kDynamicInt8,    // A is uint8 with an encoding for each image, B as in kInt8, and C float32.
  kDynamicInt16,   // A is a plain matrix of int16 with a scale for each row, and C float32.
  kDynamicLowBit,  // Like kDynamicInt8, but B stays at 4 or 2 bits, with a scale for each block.
};

// So many elements of a row share each of Lhs::block_scales.
inline constexpr int64_t kLhsBlockSize = 32;

// The rounding error of a sum grows with its terms, and small ones get lost in a large total. So a
// longer K is summed in passes that start from zero.
inline constexpr int64_t kLongestFloat16Sum = 256;

// B as it is given. Nothing here depends on M, so all plans of a weight agree on it.
struct RhsFormat {
  int64_t k;  // Over all of A's segments.
  int64_t n;  // Of one group.
  int64_t stride;
  bool transposed;  // Stored as N x K, like weights.
  int64_t segments = 1;
  // Group g multiplies the g-th K x N matrix with the rows that start g segments into A, and writes
  // the g-th N columns of C.
  int64_t groups = 1;
  bool in_place = false;  // It is not to be packed. A transposed one must have a single column.
  GemmType type = GemmType::kFloat32;
  DType element = DType::kFloat32;
  quantized::Encoding encoding;  // Of integer elements. Its scale is unused.
  // For kDynamicLowBit: so many weights of a column share a scale, and all scales fit a float16.
  int64_t block_size = 0;
  bool has_half_scales = false;
  // Also for kDynamicLowBit: each block has a zero point, and A has Lhs::block_scales.
  bool has_zero_points = false;
  bool has_lhs_blocks = false;
  // Other GEMMs pack it. So even few rows read that copy, and the file's pages can go.
  bool must_be_packed = false;

  // The zero point of the elements, once they are int8.
  int32_t int8_zero_point() const { return encoding.zero_point - 128; }
};

// kBfloat16 where the request allows that and a microkernel gains from it; otherwise kFloat32.
GemmType float_type_for(const KernelRequest& request, RhsFormat weights);

// How a GEMM is cut up for the caches.
struct Blocking {
  int64_t tile_vectors;  // The width of a tile if tuning has set one, or else 0.
  int64_t l1_bytes;
  bool prefers_many_streams;
  // Where A is read in place: B passes through L2 in blocks, and K is cut into passes of kc.
  int64_t rhs_block_bytes;
  int64_t kc;
  int64_t mc;  // Where A is packed: the rows of a block.
};

// The grid of blocks that threads share out, for each group.
struct BlockGrid {
  int64_t row_blocks = 1;
  int64_t row_unit = 1;
  int64_t column_blocks = 1;
  int64_t column_unit = 1;
};

// The microkernel for one GEMM, with all that follows from it. It is made with the kernel.
struct Config {
  // With the best microkernel of the request's target. There is one for every valid format.
  Config(const KernelRequest& request, const RhsFormat& format, int64_t m);
  Config(const Microkernel& chosen, const RhsFormat& format, int64_t m, const Target& target,
         const ThreadPool& threads, const Parameters& parameters);

  // Whether each element of C is written only once.
  bool is_one_pass() const { return k_bytes == 0 || b.k <= blocking.kc; }
  ParameterSet tunable() const;

  const Microkernel* microkernel;
  RhsFormat b;
  int64_t padded_k;  // A multiple of the microkernel's kr.
  // B as the microkernel reads it, packed or in place: in panels of so many columns.
  bool packs_b;
  int64_t panel_columns;
  int64_t panel_bytes;   // From one panel to the next,
  int64_t k_bytes;       // from one k to the next, or 0 where K cannot be cut into passes,
  int64_t matrix_bytes;  // and from one matrix to the next. If packed, a multiple of kAlignment.
  int64_t column_bytes;  // What is read for each column.
  int64_t work;          // In the operations that ThreadPool counts.
  Blocking blocking;
  BlockGrid grid;
  // A packed A: the bytes of each row, of the notes on it, and of all that one thread needs.
  int64_t lhs_row_bytes = 0;
  int64_t lhs_note_bytes = 0;
  size_t scratch_bytes = 0;
};

inline constexpr int64_t kOneSegment[] = {0};

// A, as it lies in memory. A plain matrix sets the first three fields. The rest lets the rows be
// the windows of images, which makes a convolution a GEMM with no im2col: rows come in lines, lines
// in images, and each row consists of several segments.
struct Lhs {
  const void* data;
  int64_t stride;
  int64_t k;  // Of one segment. At least 1.
  int64_t line_rows = std::numeric_limits<int64_t>::max();
  int64_t line_stride = 0;
  std::span<const int64_t> segments = kOneSegment;  // Offsets from the start of a row.
  // Only integers may have several images.
  int64_t image_lines = std::numeric_limits<int64_t>::max();
  int64_t image_stride = 0;
  const quantized::Encoding* encodings = nullptr;  // For each image if dynamic; otherwise one.
  // With RhsFormat::has_lhs_blocks: further scales, row by row. The zero points must then be 128.
  const float* block_scales = nullptr;
};

// The arrays of an IntegerEpilogue have so many entries after those of the last column.
inline constexpr int64_t kColumnPadding = 64;

// From integer sums to C. The arrays have an entry for each column of all groups.
struct IntegerEpilogue {
  const int32_t* initial_sums;  // From initial_sums().
  // kInt8: sum * scale, rounded into `range`.
  const float* scales;
  quantized::ByteRange range;
  // kDynamicInt8 and kDynamicLowBit: sum * row's scale * scale + bias + addend, clamped.
  const float* biases;
  const float* addend;  // Null, or laid out like C.
  Clamp activation;
  // kDynamicInt16: sum * (row scale * scale) + bias. With no `scales`, C gets the int32 sums.
  const float* row_scales;
  // kInt16: (sum + bias) * scale in doubles, rounded into the range.
  const double* wide_scales;
  const double* wide_biases;
  Requantizer wide_range;
};

// Is told of each part of C that is complete, while that is in the cache.
using BlockCallback = FunctionRef<void(IndexRange rows, IndexRange columns)>;

struct Gemm {
  const Config& config;
  int64_t m;
  Lhs a;
  const void* b;  // Packed if the config `packs_b`.
  void* c;
  int64_t c_stride;
  f32::Epilogue epilogue = f32::Epilogue();  // Its operands may lie in C only with one pass.
  const IntegerEpilogue* integer_epilogue = nullptr;
  std::byte* scratch = nullptr;  // Config::scratch_bytes for each thread, aligned to kAlignment.
  const BlockCallback* on_block = nullptr;
  int64_t next_b_bytes = 0;  // How far past this B a like one lies that is worth prefetching.
  const f32::EpilogueOf<f32::Half>* half_epilogue =
      nullptr;  // Takes the place of `epilogue` in kFloat16.

  // For code that is generic in the type of floats. A float16 epilogue is not copied.
  void set_epilogue(const f32::Epilogue& steps) { epilogue = steps; }
  void set_epilogue(const f32::EpilogueOf<f32::Half>& steps) { half_epilogue = &steps; }
  template <typename T>
  const f32::EpilogueOf<T>& epilogue_of() const {
    if constexpr (std::is_same_v<T, f32::Half>) {
      return *half_epilogue;
    } else {
      return epilogue;
    }
  }
};

// On the calling thread, for any M.
void multiply(const Gemm& gemm);
// On as many threads as gain from it. M and the pool are those of the config.
void multiply(const Gemm& gemm, ThreadPool& threads);

// Packs one matrix of floats into Config::matrix_bytes, on `threads` if they are given.
void pack(const Config& config, const float* source, std::byte* packed,
          ThreadPool* threads = nullptr);

// Packs one matrix of integers during a run, into aligned memory of packed_integer_bytes(). Returns
// its initial_sums(), which lie there too.
const int32_t* pack_integers(const Config& config, const void* source, uint8_t zero_point,
                             std::byte* packed);
int64_t packed_integer_bytes(const Config& config);

// Stands for how the config packs B, in a key of the weight cache.
Digest layout_of(const Config& config);

// The Config for a B that is this constant. Few rows read it in place only if many rows neither
// have packed it nor are known to need it.
Config constant_config(const KernelRequest& request, RhsFormat format, int64_t m,
                       const Value& constant);

// Packs a constant, or finds it in the weight cache. Its matrices lie Config::matrix_bytes apart.
Weights pack_constant(const KernelRequest& request, const Config& config, const Value& constant);

// What a B of kDynamicLowBit has besides its weights: one in all, or one for each block.
struct BlockScales {
  Scales scales;
  // If B has any. They count from the middle of the range, which for uint4 is 8.
  std::vector<float> zero_points;
};

// The same for `count` matrices that `source` derives from constants, and that `identity` stands
// for. It and `blocks` are called only on a miss.
Weights find_or_pack(WeightCache& cache, ThreadPool& threads, const Config& config,
                     const Digest& identity, int64_t count, FunctionRef<const void*()> source,
                     const std::function<BlockScales()>& blocks = {});

// Where the integer sums with a packed B start, with kColumnPadding. `zero_point` and `biases` are
// for kInt8 only.
std::vector<int32_t> initial_sums(const Config& config, const Weights& packed,
                                  uint8_t zero_point = 0, std::span<const int32_t> biases = {});

}  // namespace keel::core::gemm
