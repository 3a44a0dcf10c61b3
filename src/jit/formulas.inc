// The one description of each operation that is not a primitive. The interpreter includes this file
// to compute with vectors, and the JIT to record instructions, so the two agree. Each declares:
//
//   Lanes                                    a vector of 32-bit lanes
//   Lanes bits(uint32_t)                     the same bits in every lane
//   Lanes primitive(Operation, a, b, c)
//   Lanes exact_where(mask, result, x, f)    `result`, but the scalar f(x) in the lanes of `mask`
//
// Polynomials are minimax fits for the relative error of the whole function. Denormals count as 0.

Lanes number(float value) { return bits(std::bit_cast<uint32_t>(value)); }
[[gnu::always_inline]] Lanes apply(Operation operation, Lanes a) {
  return primitive(operation, a, a, a);
}
[[gnu::always_inline]] Lanes apply(Operation operation, Lanes a, Lanes b) {
  return primitive(operation, a, b, b);
}
Lanes add(Lanes a, Lanes b) { return apply(Operation::kAdd, a, b); }
Lanes subtract(Lanes a, Lanes b) { return apply(Operation::kSubtract, a, b); }
Lanes multiply(Lanes a, Lanes b) { return apply(Operation::kMultiply, a, b); }
Lanes divide(Lanes a, Lanes b) { return apply(Operation::kDivide, a, b); }
Lanes multiply_add(Lanes a, Lanes b, Lanes c) {
  return primitive(Operation::kMultiplyAdd, a, b, c);
}
Lanes at_least(Lanes x, float bound) { return apply(Operation::kAtLeast, x, number(bound)); }
Lanes at_most(Lanes x, float bound) { return apply(Operation::kAtMost, x, number(bound)); }
Lanes within(Lanes x, float bound) { return at_least(at_most(x, bound), -bound); }
Lanes is_below(Lanes x, float bound) { return apply(Operation::kLess, x, number(bound)); }
Lanes select(Lanes mask, Lanes a, Lanes b) { return primitive(Operation::kSelect, mask, a, b); }
Lanes magnitude(Lanes x) { return apply(Operation::kAnd, x, bits(0x7FFF'FFFF)); }
Lanes sign_of(Lanes x) { return apply(Operation::kAnd, x, number(-0.0F)); }
Lanes flip_sign(Lanes x, Lanes sign) { return apply(Operation::kXor, x, sign); }

// The highest power comes first.
template <typename... Floats>
Lanes polynomial(Lanes x, float highest, Floats... others) {
  Lanes sum = number(highest);
  ((sum = multiply_add(sum, x, number(others))), ...);
  return sum;
}

// Adding this rounds a small number to an integer, and leaves that in the lowest bits.
static constexpr float kRounder = 0x1.8p23F;
static constexpr float kBiasedRounder = kRounder + 127;
// The first part is so short that its product with an exponent is exact.
static constexpr float kLn2High = 0.693115234375F;
static constexpr float kLn2Low = 3.19461849e-05F;
static constexpr float kLog2E = 1.44269504F;
// The factors of r^2 to r^6 in e^r, for r up to half of ln 2.
static constexpr float kExp2 = 0.49999997F;
static constexpr float kExp3 = 0.166665435F;
static constexpr float kExp4 = 0.0416672006F;
static constexpr float kExp5 = 0.00836659595F;
static constexpr float kExp6 = 0.0013882505F;

// e^x = 2^n * (1 + fraction)
struct Exponential {
  Lanes biased;  // n + kBiasedRounder
  Lanes fraction;
};

// For x up to 89. Where e^x is not a normal number, n is -127, which makes 2^n zero.
[[gnu::always_inline]] Exponential split_exp(Lanes x) {
  x = at_least(x, -88.02F);
  const Lanes biased = multiply_add(x, number(kLog2E), number(kBiasedRounder));
  const Lanes n = subtract(biased, number(kBiasedRounder));
  const Lanes r = multiply_add(n, number(-kLn2Low), multiply_add(n, number(-kLn2High), x));
  const Lanes higher = polynomial(r, kExp6, kExp5, kExp4, kExp3, kExp2);
  return {biased, multiply_add(multiply(higher, r), r, r)};
}

Lanes scaled(Lanes biased, Lanes fraction) {
  const Lanes mantissa = add(fraction, number(1));
  return multiply(mantissa, apply(Operation::kToExponent, biased));
}

[[gnu::always_inline]] Lanes exp_of_negative(Lanes x) {
  const Exponential parts = split_exp(x);
  return scaled(parts.biased, parts.fraction);
}

[[gnu::always_inline]] Lanes expm1_of_negative(Lanes x) {
  const Exponential parts = split_exp(x);
  const Lanes power = apply(Operation::kToExponent, parts.biased);
  return multiply_add(power, parts.fraction, subtract(power, number(1)));
}

[[gnu::always_inline]] Lanes exponential(Lanes x) {
  // 2^128 is no float, though part of its range is. It is applied as 2^127 and 2.
  const Exponential parts = split_exp(at_most(x, 89));
  const Lanes finite = at_most(parts.biased, kBiasedRounder + 127);
  const Lanes rest = add(subtract(parts.biased, finite), number(1));
  return multiply(scaled(finite, parts.fraction), rest);
}

[[gnu::always_inline]] Lanes logarithm(Lanes x) {
  // x = 2^n * (1 + f), with 1 + f between the square roots of 1/2 and of 2.
  const Lanes offset = apply(Operation::kIntegerSubtract, x, number(0.707106781F));
  const Lanes exponent = apply(Operation::kFromExponent, offset);
  const Lanes f = subtract(
      apply(Operation::kIntegerSubtract, x, apply(Operation::kToExponent, exponent)), number(1));
  const Lanes higher =
      polynomial(f, -0.0762306079F, 0.129055023F, -0.132429808F, 0.141816348F, -0.166090563F,
                 0.200019851F, -0.250015855F, 0.333333254F, -0.499999881F);
  const Lanes n = apply(Operation::kToFloat, exponent);
  Lanes y = multiply_add(multiply(higher, f), f, f);
  y = multiply_add(n, number(kLn2High), multiply_add(n, number(kLn2Low), y));

  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  y = select(is_below(x, kInfinity), y, x);
  y = select(is_below(x, std::numeric_limits<float>::min()), number(-kInfinity), y);
  return select(is_below(x, 0), number(std::numeric_limits<float>::quiet_NaN()), y);
}

[[gnu::always_inline]] Lanes hyperbolic_tangent(Lanes x) {
  // A ratio of polynomials has half the latency of an exponential. This one has passed 1 at 10.
  x = within(x, 10);
  const Lanes square = multiply(x, x);
  const Lanes odd = multiply(
      polynomial(square, 1.52924553e-08F, 2.19391204e-05F, 0.00357431313F, 0.134467945F, 1.0F), x);
  const Lanes even =
      polynomial(square, 8.54769212e-07F, 0.000341571809F, 0.0261748023F, 0.467801243F, 1.0F);
  return within(divide(odd, even), 1);
}

// 1 / (1 + e^-x), with e^-x = 2^n * e^-r. At the two bounds of x, 2^n is zero and infinity.
[[gnu::always_inline]] Lanes logistic(Lanes x) {
  x = at_least(at_most(x, 88.02F), -89);
  const Lanes biased = multiply_add(x, number(-kLog2E), number(kBiasedRounder));
  const Lanes n = subtract(biased, number(kBiasedRounder));
  const Lanes r = multiply_add(n, number(kLn2Low), multiply_add(n, number(kLn2High), x));
  const Lanes mantissa = polynomial(r, kExp6, -kExp5, kExp4, -kExp3, kExp2, -1.0F, 1.0F);
  const Lanes power = apply(Operation::kToExponent, biased);
  return divide(number(1), multiply_add(mantissa, power, number(1)));
}

[[gnu::always_inline]] Lanes elu(Lanes x) {
  const Lanes negative = expm1_of_negative(at_most(x, 0));
  return select(is_below(x, 0), negative, x);
}

// e^(-x * x / 2). Rounding the square costs as much as the shorter reduction does.
[[gnu::always_inline]] Lanes bell_curve(Lanes x) {
  const Lanes square = at_most(multiply(x, x), 2 * 88.02F);
  const Lanes slope = number(-0.5F * kLog2E);
  const Lanes biased = multiply_add(square, slope, number(kBiasedRounder));
  const Lanes r = multiply_add(square, slope, subtract(number(kBiasedRounder), biased));
  const Lanes mantissa = polynomial(r, 0.00132647366F, 0.00967151579F, 0.0555073358F, 0.240222424F,
                                    0.693147004F, 1.0F);
  return multiply(mantissa, apply(Operation::kToExponent, biased));
}

// max(x, 0) - |x| * erfc(|x| / sqrt(2)) / 2, which has no cancellation as 1 + erf has.
[[gnu::always_inline]] Lanes gelu(Lanes x) {
  // Beyond the bound the bell curve is 0, which an infinity would turn into NaN.
  const Lanes negative = apply(Operation::kOr, at_most(x, 14), number(-0.0F));
  const Lanes t = divide(negative, subtract(negative, number(3.875F)));
  const Lanes bell = bell_curve(x);  // It fills the wait for the division.
  const Lanes ratio = multiply(polynomial(t, 0.298856705F, -0.820536435F, 0.146547347F, 2.36403489F,
                                          -4.50198364F, 4.05282927F, -1.93749976F),
                               t);
  return multiply_add(bell, ratio, at_least(x, 0));
}

[[gnu::always_inline]] Lanes tanh_gelu(Lanes x) {
  // (1 + tanh(u)) / 2 = logistic(2u)
  constexpr float kSlope = 1.59576912F;  // 2 * sqrt(2 / pi)
  const Lanes twice_u = multiply(polynomial(multiply(x, x), kSlope * 0.044715F, kSlope), x);
  return multiply(logistic(twice_u), x);
}

Lanes hard_swish(Lanes x) {
  return multiply(multiply(at_most(at_least(add(x, number(3)), 0), 6), number(1.0F / 6)), x);
}

// sin(angle + phase * pi) for an angle of 0 to kLargestAngle, and a phase of 0 or 1/2.
static constexpr float kLargestAngle = 32768;
[[gnu::always_inline]] Lanes shifted_sine(Lanes angle, float phase) {
  const Lanes turns =
      apply(Operation::kRound, multiply_add(angle, number(0.318309886F), number(phase)));
  const Lanes k = subtract(turns, number(phase));
  // Pi in four parts. The first three have 9 bits each, so their products with k are exact.
  Lanes r = multiply_add(k, number(-0x1.92p+1F), angle);
  r = multiply_add(k, number(-0x1.fbp-11F), r);
  r = multiply_add(k, number(-0x1.51p-21F), r);
  r = multiply_add(k, number(-0x1.0b4612p-33F), r);
  // The lowest bit of the half turns goes to bit 8, and from there to the sign. A NaN brings other
  // bits with it, which must not reach the exponent of r.
  const Lanes parity = multiply_add(turns, number(256), number(kRounder));
  r = flip_sign(r, sign_of(apply(Operation::kToExponent, parity)));
  const Lanes square = multiply(r, r);
  // It reaches 1 at pi / 2, with or without fused multiply-adds.
  const Lanes higher =
      polynomial(square, 2.6053797e-06F, -0.000198092603F, 0.00833306182F, -0.166666597F);
  return within(multiply_add(multiply(higher, square), r, r), 1);
}

Lanes is_huge_angle(Lanes x) {
  return apply(Operation::kLess, number(kLargestAngle), magnitude(x));
}

[[gnu::always_inline]] Lanes sine(Lanes x) {
  const Lanes positive = shifted_sine(magnitude(x), 0);
  const Lanes y = flip_sign(positive, sign_of(x));
  return exact_where(is_huge_angle(x), y, x, [](float angle) { return std::sin(angle); });
}

[[gnu::always_inline]] Lanes cosine(Lanes x) {
  const Lanes y = shifted_sine(magnitude(x), 0.5F);
  return exact_where(is_huge_angle(x), y, x, [](float angle) { return std::cos(angle); });
}

// The two orders differ only for zeros and NaN. The union of their bits is then -0, or NaN.
Lanes minimum(Lanes a, Lanes b) {
  const Lanes first = apply(Operation::kAtMost, a, b);
  return apply(Operation::kOr, first, apply(Operation::kAtMost, b, a));
}

Lanes maximum(Lanes a, Lanes b) {
  const Lanes sign = number(-0.0F);
  const Lanes negated = flip_sign(a, sign);
  return flip_sign(minimum(negated, flip_sign(b, sign)), sign);
}

[[gnu::always_inline]] Lanes evaluate(Operation operation, Lanes a, Lanes b, Lanes c) {
  switch (operation) {
    case Operation::kExp: return exponential(a);
    case Operation::kLog: return logarithm(a);
    case Operation::kTanh: return hyperbolic_tangent(a);
    case Operation::kLogistic: return logistic(a);
    case Operation::kElu: return elu(a);
    case Operation::kGelu: return gelu(a);
    case Operation::kTanhGelu: return tanh_gelu(a);
    case Operation::kHardSwish: return hard_swish(a);
    case Operation::kSine: return sine(a);
    case Operation::kCosine: return cosine(a);
    case Operation::kMaximum: return maximum(a, b);
    case Operation::kMinimum: return minimum(a, b);
    default: return primitive(operation, a, b, c);
  }
}
