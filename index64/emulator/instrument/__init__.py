"""Edits clang's LLVM IR, as text: a GPU's arithmetic, and the hooks that a probe listens to."""
