// The shadows that are kept in memory, by address.
#pragma once

#include <cstring>

#include "shadow.h"

namespace index64::host::probe {

// Code that is not instrumented may overwrite the memory, so an entry holds only for its value.
struct Entry {
  uint64_t value;
  Shadow shadow;
  size_t bytes;
};

// The entries of one 8-byte word share a chain, and a word's mark goes with its last entry.
class ShadowTable {
 public:
  static bool& mark(uintptr_t address) { return index64_marks[address / 8 % kMarks]; }
  bool empty() const { return count_ == 0; }

  const Entry* find(uintptr_t address) {
    for (uint32_t at = mark(address) ? head(address) : 0; at; at = nodes_[at].next)
      if (nodes_[at].address == address) return &nodes_[at].entry;
    return nullptr;
  }

  void put(uintptr_t address, Entry entry) {
    erase(address, 1);
    const Busy guard;
    uint32_t at = free_;
    if (at) {
      free_ = nodes_[at].next;
    } else {
      at = static_cast<uint32_t>(nodes_.size());
      nodes_.emplace_back();
    }
    nodes_[at] = {address, entry, std::exchange(head(address), at)};
    mark(address) = ++marked_[address / 8 % kMarks];
    ++count_;
  }

  void erase(uintptr_t start, size_t bytes) {
    if (empty()) return;
    const Busy guard;
    if (bytes / 8 > nodes_.size()) {
      for (const Node& node : nodes_)
        if (node.address - start < bytes) unlink(node.address, start, bytes);
      return;
    }
    for (uintptr_t word = start / 8 * 8; word < start + bytes; word += 8)
      if (mark(word)) unlink(word, start, bytes);
  }

  void clear() {
    erase(1, ~size_t{0} - 1);
    nodes_.resize(1);
    free_ = 0;
  }

 private:
  struct Node {
    uintptr_t address;  // 0 if it is free
    Entry entry;
    uint32_t next;
  };
  static constexpr size_t kChains = 1 << 18;

  // Threads' stacks and tensors start at multiples of large powers of two.
  uint32_t& head(uintptr_t address) {
    return heads_[(address / 8 + (address >> 12) * 40503) % kChains];
  }

  void unlink(uintptr_t word, uintptr_t start, size_t bytes) {
    for (uint32_t* link = &head(word); *link;) {
      Node& node = nodes_[*link];
      if (node.address - start >= bytes) {
        link = &node.next;
        continue;
      }
      mark(node.address) = --marked_[node.address / 8 % kMarks];
      --count_;
      node.address = 0;
      free_ = std::exchange(*link, std::exchange(node.next, free_));
    }
  }

  std::vector<Node> nodes_{1};  // the first stands for none
  uint32_t heads_[kChains] = {}, marked_[kMarks] = {}, free_ = 0;
  size_t count_ = 0;
};

}  // namespace index64::host::probe
