//! AMD GPUs and their instructions, described for wavesched.
