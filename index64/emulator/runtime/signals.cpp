// Signals during probes, and read-only views that are folded onto a period on first touch.
#include <signal.h>
#include <sys/mman.h>

#include <array>
#include <cstdio>

#include "internal.h"

namespace index64::host {
namespace {

struct LazyFold {
  char* start;
  size_t bytes, period;
  int file;
};

std::array<LazyFold, 64> folds;
struct sigaction previous[NSIG];

bool back_fold(const char* address) {
  for (const LazyFold& fold : folds) {
    if (address < fold.start || address >= fold.start + fold.bytes) continue;
    char* at = fold.start + (address - fold.start) / fold.period * fold.period;
    return mmap(at, fold.period, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                fold.file, 0) == at;
  }
  return false;
}

void on_fault(int signal, siginfo_t* info, void*) {
  if (signal == SIGSEGV && back_fold(static_cast<char*>(info->si_addr))) return;
  if (probe::in_block()) {
    probe::Event& event = probe::add_event(signal == SIGFPE ? probe::kTrap : probe::kWildAccess);
    if (signal == SIGFPE) snprintf(event.text, sizeof event.text, "integer division by zero");
    probe::abandon_block();
  }
  // Not ours: the fault comes again, for whoever handled it before.
  sigaction(signal, &previous[signal], nullptr);
  if (info->si_code <= 0) raise(signal);
}

void on_tick(int, siginfo_t*, void*) { probe::on_timer(); }

void install(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action = {}, before;
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
  sigaction(signal, &action, &before);
  if (before.sa_sigaction != handler) previous[signal] = before;
}

}  // namespace

void install_signal_handlers() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE}) install(signal, &on_fault);
  install(SIGVTALRM, &on_tick);
}

// `bytes` is a whole number of periods, reserved by the caller.
INDEX64_EXPORT bool index64_fold_lazily(char* start, size_t bytes, int file, size_t period) {
  install_signal_handlers();
  for (LazyFold& fold : folds) {
    if (fold.start) continue;
    fold = {start, bytes, period, file};
    return true;
  }
  return false;
}

INDEX64_EXPORT void index64_forget_fold(char* start) {
  for (LazyFold& fold : folds)
    if (fold.start == start) fold = {};
}

}  // namespace index64::host
