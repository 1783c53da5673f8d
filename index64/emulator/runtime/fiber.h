// A switch between stacks. ucontext makes a system call per switch, so x86-64 has its own.
#pragma once

#include <cstddef>

#if defined(__x86_64__)

extern "C" void index64_switch_stack(void** from, void* to);
asm(R"(
  .text
  .hidden index64_switch_stack
  .globl index64_switch_stack
  .type index64_switch_stack, @function
index64_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

struct Fiber {
  void* stack_pointer;

  void prepare(char* stack, size_t bytes, void (*entry)()) {
    void** top = reinterpret_cast<void**>(stack + bytes);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(entry);
    stack_pointer = top - 8;  // below the six registers that a switch pops
  }
  void switch_to(Fiber& next) { index64_switch_stack(&stack_pointer, next.stack_pointer); }
};

#else

#include <ucontext.h>

struct Fiber {
  ucontext_t context;

  void prepare(char* stack, size_t bytes, void (*entry)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    context.uc_link = nullptr;
    makecontext(&context, entry, 0);
  }
  void switch_to(Fiber& next) { swapcontext(&context, &next.context); }
};

#endif
