// A kernel's printf. Its arguments lie in one buffer, each at a multiple of its own size.
#include <cstdio>
#include <cstring>
#include <string>

#include "internal.h"

namespace index64::host {

int print(const char* format, const char* arguments) {
  const probe::Busy guard(probe::active);
  size_t offset = 0;
  int count = 0;
  const auto next = [&](auto value) {
    offset = (offset + sizeof value - 1) / sizeof value * sizeof value + sizeof value;
    memcpy(&value, arguments + offset - sizeof value, sizeof value);
    ++count;
    return value;
  };
  while (const char* percent = strchr(format, '%')) {
    fwrite(format, 1, percent - format, stdout);
    std::string directive;
    for (format = percent + 1; *format && strchr("0123456789.-+ #*hlzjt", *format); ++format)
      directive += *format == '*' ? std::to_string(next(0)) : std::string(1, *format);
    if (!*format) break;
    const char kind = *format++;
    directive = '%' + directive + kind;
    if (strchr("aAeEfFgG", kind)) {
      printf(directive.c_str(), next(0.0));
    } else if (!strchr("cdiopsuxX", kind)) {
      putchar(kind);
    } else if (directive.find_first_of("lzjtps") != std::string::npos) {
      printf(directive.c_str(), next(int64_t{}));
    } else {
      printf(directive.c_str(), next(0));
    }
  }
  fputs(format, stdout);
  return count;
}

}  // namespace index64::host
