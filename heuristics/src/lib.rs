//! Rankings of ready instructions for wavesched.
