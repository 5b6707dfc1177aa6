// Uses what each standard header offers. It must compile without a warning.
#include <stdint.h>
#include <stddef.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <math.h>
#include <float.h>
#include <limits.h>
#include <assert.h>
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <new>
#include <type_traits>
#include <utility>
#include "after.h"

#define HOLDS(...) static_assert(__VA_ARGS__, #__VA_ARGS__)
#define SAME(...) HOLDS(std::is_same<__VA_ARGS__>::value)
template <class T> using Limits = std::numeric_limits<T>;

#if INT32_MAX != 2147483647 || UINT64_MAX != 18446744073709551615ULL || SIZE_MAX != UINT64_MAX || LONG_MIN >= 0
#error the limits must work in conditions
#endif
HOLDS(sizeof(int8_t) == 1 && sizeof(std::uint16_t) == 2 && sizeof(uint_least32_t) == 4 && sizeof(std::intptr_t) == 8);
HOLDS(INT8_MIN == -128 && UINT16_MAX == 65535 && INT_FAST64_MAX == LLONG_MAX && UINT64_C(1) << 63 > INT64_MAX);
HOLDS(CHAR_BIT == 8 && UINT_MAX == ~0U && ULONG_MAX == ~0UL && PTRDIFF_MIN == INTMAX_MIN);
HOLDS(Limits<int>::min() == INT_MIN && Limits<const int8_t>::max() == 127 && Limits<bool>::max());
HOLDS(Limits<uint64_t>::max() == ~0ULL && Limits<int64_t>::lowest() == LLONG_MIN && Limits<unsigned>::min() == 0);
HOLDS(Limits<int>::digits == 31 && Limits<int>::digits10 == 9 && Limits<uint64_t>::digits10 == 19);
HOLDS(__builtin_bit_cast(int, FLT_MAX) == 0x7f7fffff && __builtin_bit_cast(int, FLT_MIN) == 0x800000);
HOLDS(__builtin_bit_cast(long long, DBL_MAX) == 0x7fefffffffffffff && __builtin_bit_cast(long long, DBL_MIN) == 1LL << 52);
HOLDS(FLT_EPSILON * (1 << 23) == 1 && Limits<double>::epsilon() * (1LL << 52) == 1);
HOLDS(__builtin_bit_cast(int, Limits<float>::denorm_min()) == 1 && __builtin_bit_cast(long long, DBL_TRUE_MIN) == 1);
HOLDS(Limits<float>::infinity() > FLT_MAX && INFINITY > FLT_MAX && HUGE_VAL > DBL_MAX && Limits<float>::lowest() < 0);
HOLDS(__builtin_bit_cast(long long, Limits<double>::quiet_NaN()) == 0x7ff8LL << 48);
HOLDS(M_PI == 3.14159265358979323846 && M_SQRT1_2 * 2 == M_SQRT2);

struct Base { char tag; double value; };
struct Derived : Base {};
enum class Small : uint8_t {};
HOLDS(offsetof(Base, value) == 8);
HOLDS(std::is_integral<const long>::value && !std::is_integral<float>::value && std::is_unsigned<size_t>::value);
HOLDS(std::is_signed<float>::value && !std::is_signed<Base>::value && std::is_pointer<int* const>::value);
HOLDS(std::is_base_of<Base, Derived>::value && !std::is_convertible<Base*, Derived*>::value);
HOLDS(std::is_trivially_copyable<Base>::value && std::is_scalar<Small>::value && !std::is_function<int&>::value);
SAME(std::decay_t<const int (&)[2]>, const int*);
SAME(std::decay_t<const float&>, float);
SAME(std::make_unsigned_t<const int64_t>, const uint64_t);
SAME(std::make_signed<unsigned long>::type, long);
SAME(std::common_type_t<char, int, float>, float);
SAME(std::underlying_type_t<Small>, uint8_t);
SAME(std::conditional_t<false, int, std::add_lvalue_reference_t<void>>, void);
SAME(std::make_index_sequence<3>, std::index_sequence<0, 1, 2>);
SAME(decltype(std::sqrt(1.0f)), float);
SAME(decltype(std::abs(1.0f)), float);
SAME(decltype(sqrt(1)), double);
SAME(decltype(fmax(1.0f, 0.0)), double);
HOLDS(std::clamp(7, 0, 5) == 5 && std::min(1, 2) == 1 && std::max(1, 2) == 2);
#if __cplusplus >= 201402L
HOLDS(std::is_same_v<int, int32_t> && std::is_floating_point_v<double> && !std::is_arithmetic_v<Base>);
#endif

extern "C" __global__ void use_them(double* out, float x, int32_t n) {
    assert(out != NULL);
    float other = NAN;
    std::swap(x, other);
    std::memset(out, 0, sizeof *out);
    if (std::isnan(x) && !isinf(n)) out[0] = std::pow(2, n) + sqrt(n) + std::fmax(other, 0.0) + fma(other, 2, 0.5);
    if (n < 0) std::printf("%d\n", std::abs(n));
}

#define NDEBUG
#include <assert.h>
__device__ void unchecked() { assert(this is never compiled); }
#undef NDEBUG
#include <assert.h>
#define QUOTE(...) #__VA_ARGS__
#define EXPAND(...) QUOTE(__VA_ARGS__)
HOLDS(sizeof(EXPAND(assert(0))) > 20);
