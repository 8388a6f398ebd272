//! Reads and writes LLVM's machine IR for wavesched.
