// What c10::complex takes from Thrust when it is compiled as CUDA.
#pragma once

#include <complex>

namespace thrust {

template <typename T>
struct complex : std::complex<T> {
  using std::complex<T>::complex;
  complex(const std::complex<T>& value) : std::complex<T>(value) {}
};

using std::abs, std::arg, std::conj, std::norm, std::polar;
using std::acos, std::asin, std::atan, std::cos, std::sin, std::tan;
using std::acosh, std::asinh, std::atanh, std::cosh, std::sinh, std::tanh;
using std::exp, std::log, std::log10, std::pow, std::sqrt;

}  // namespace thrust
