// What the entry points need of the standard library, which is worth parsing with the prelude.
#pragma once

#include <setjmp.h>
#include <stdio.h>

#include <exception>
#include <new>
#include <optional>
#include <variant>
