//! Passes that lower or shape register pressure for wavesched.
