// Describes C++ types to Python and carries values both ways. binding/values.py is the other half.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

namespace index64::binding {

enum class Event : int {
  kParameter,
  kResultType,
  kSigned,
  kUnsigned,
  kReal,
  kBool,
  kNone,
  kTensor,
  kOpenList,
  kCloseList,
  kRefusal,
  kNoMemory,
  kLaunch,
  kLaunchError,
  kFault,
  kException,        // it is not the library's own
  kTorchError,       // with the place that raised it
  kClearedError,     // by cudaGetLastError
  kClearedNoMemory,  // the same
};
// All that a call has to say goes through this callback.
using Emit = void (*)(Event event, const void* data);

// Python passes a scalar, a pointer or a list by its address. A null address is None.
struct Argument {
  void* data;
  int64_t count;
};

struct Type {
  const char* name;
  const char* form;  // scalar, pointer(s), list, stream, string, other, or one of torch's
  const char* element_name;
  char element_kind;  // b, i, u or f, and ? for what is no number
  int element_bytes;
  int count;  // of a list of fixed length
  bool optional;
};

template <typename T>
const char* name_of() {
  return __PRETTY_FUNCTION__;
}

template <typename T>
constexpr char kind_of() {
  if constexpr (std::is_enum_v<T>) {
    return kind_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return 'b';
  } else if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? 'i' : 'u';
  } else {
    return std::is_floating_point_v<T> ? 'f' : '?';
  }
}

template <typename Element>
Type type_of(const char* form, int count = 0) {
  constexpr char kind = kind_of<Element>();
  using Sized = std::conditional_t<kind == '?', char, Element>;
  return {"", form, name_of<Element>(), kind, sizeof(Sized), count, false};
}

// Lets a name follow any type, as it cannot follow that of a pointer to a function.
template <typename T>
using Same = T;

// The object whose method is called. If none can be made, as of torch's structured kernels, its
// bytes are zero.
template <typename T>
T& blank() {
  if constexpr (std::is_default_constructible_v<T>) {
    static T object{};
    return object;
  } else {
    alignas(T) static char bytes[sizeof(T)];
    return *reinterpret_cast<T*>(bytes);
  }
}

// The type of a struct, however a parameter takes it.
template <typename T>
using Pointed = std::remove_cv_t<std::remove_pointer_t<std::decay_t<T>>>;

template <typename T>
constexpr bool kIsNumber = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <typename T, typename = void>
struct ElementOf {
  using type = void;
};
template <typename T>
struct ElementOf<T, std::void_t<typename T::value_type>> {
  using type = std::remove_cv_t<typename T::value_type>;
};

// A class that holds a fixed count of numbers and nothing else, as Paddle's Array does.
template <typename T>
using Indexed = std::remove_reference_t<decltype(std::declval<T&>()[0])>;
template <typename T, typename = void>
constexpr bool kIsArrayClass = false;
template <typename T>
constexpr bool kIsArrayClass<T, std::void_t<decltype(T().size()), Indexed<T>>> =
    std::is_trivially_copyable_v<T> && kIsNumber<Indexed<T>> && !std::is_const_v<Indexed<T>> &&
    std::is_void_v<typename ElementOf<T>::type>;

// Containers are known by their shape, since including their headers would slow every build.
template <typename T, typename = void>
constexpr bool kIsOptional = false;
template <typename T>
constexpr bool kIsOptional<T, std::void_t<decltype(std::declval<T>().has_value())>> =
    !std::is_void_v<typename ElementOf<T>::type>;

template <typename T, typename = void>
constexpr bool kIsList = false;
template <typename T>
constexpr bool kIsList<T, std::void_t<decltype(std::declval<T>().size()), typename T::value_type>> =
    true;

template <typename T, typename = void>
constexpr bool kIsTuple = false;
template <typename T>
constexpr bool kIsTuple<T, std::void_t<decltype(std::tuple_size<T>::value)>> = true;

// How a parameter or a result of type T crosses. The torch binding adds its own.
template <typename T, typename = void>
struct Value {
  using Element = typename ElementOf<T>::type;
  using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
  static constexpr bool kIsHalf = sizeof(T) == 2 && std::is_constructible_v<T, float>;
  static constexpr bool kHoldsNumbers = kIsList<T> && kIsNumber<Element>;

  static Type type() {
    if constexpr (std::is_same_v<T, cudaStream_t>) {
      return type_of<void>("stream");
    } else if constexpr (std::is_pointer_v<T>) {
      return type_of<Pointee>(std::is_pointer_v<Pointee> ? "pointers" : "pointer");
    } else if constexpr (kIsNumber<T>) {
      return type_of<T>("scalar");
    } else if constexpr (std::is_same_v<T, dim3>) {
      return type_of<unsigned>("list", 3);
    } else if constexpr (kIsOptional<T>) {
      Type inner = Value<Element>::type();
      inner.optional = true;
      return inner;
    } else if constexpr (kHoldsNumbers) {
      const int count = std::is_aggregate_v<T> ? sizeof(T) / sizeof(Element) : 0;
      return type_of<Element>(std::is_same_v<Element, char> ? "string" : "list", count);
    } else if constexpr (kIsArrayClass<T>) {
      const int count = T().size();
      const bool is_inline = count * sizeof(Indexed<T>) == sizeof(T);
      return is_inline ? type_of<Indexed<T>>("list", count) : type_of<void>("other");
    } else if constexpr (kIsHalf) {
      return type_of<float>("scalar");
    } else {
      return type_of<void>("other");
    }
  }

  static T take(const Argument& argument) {
    if constexpr (std::is_pointer_v<T>) {
      return (T)argument.data;
    } else if constexpr (std::is_same_v<T, unsigned>) {
      // By way of 64 bits, which shows a probe that the top bit is no sign.
      const volatile uint64_t wide = *static_cast<const unsigned*>(argument.data);
      return static_cast<unsigned>(wide);
    } else if constexpr (std::is_same_v<T, int>) {
      const volatile int64_t wide = *static_cast<const int*>(argument.data);
      return static_cast<int>(wide);
    } else if constexpr (kIsNumber<T> || std::is_same_v<T, dim3> || kIsArrayClass<T> ||
                         (kHoldsNumbers && std::is_aggregate_v<T>)) {
      return *static_cast<const T*>(argument.data);
    } else if constexpr (kIsOptional<T>) {
      return argument.data ? T(Value<Element>::take(argument)) : T();
    } else if constexpr (kHoldsNumbers) {
      const Element* first = static_cast<const Element*>(argument.data);
      if constexpr (std::is_constructible_v<T, const Element*, const Element*>) {
        return T(first, first + argument.count);
      } else {
        return T(first, argument.count);
      }
    } else if constexpr (kIsHalf) {
      return T(*static_cast<const float*>(argument.data));
    } else {
      __builtin_trap();  // Python turns such a call down
    }
  }

  static void give(const T& value, Emit emit) {
    if constexpr (kind_of<T>() == 'f') {
      const double real = static_cast<double>(value);
      emit(Event::kReal, &real);
    } else if constexpr (kIsNumber<T>) {
      const int64_t bits = static_cast<int64_t>(value);
      const char kind = kind_of<T>();
      emit(kind == 'b' ? Event::kBool : kind == 'u' ? Event::kUnsigned : Event::kSigned, &bits);
    } else if constexpr (kIsOptional<T>) {
      value.has_value() ? Value<Element>::give(*value, emit) : emit(Event::kNone, nullptr);
    } else if constexpr (kIsList<T>) {
      emit(Event::kOpenList, nullptr);
      for (const Element& item : value) Value<Element>::give(item, emit);
      emit(Event::kCloseList, nullptr);
    } else if constexpr (kIsTuple<T>) {
      give_each(value, emit, std::make_index_sequence<std::tuple_size<T>::value>());
    } else {
      emit(Event::kNone, nullptr);
    }
  }

  template <size_t... I>
  static void give_each(const T& value, Emit emit, std::index_sequence<I...>) {
    using std::get;
    emit(Event::kOpenList, nullptr);
    (Value<std::decay_t<std::tuple_element_t<I, T>>>::give(get<I>(value), emit), ...);
    emit(Event::kCloseList, nullptr);
  }
};

}  // namespace index64::binding
