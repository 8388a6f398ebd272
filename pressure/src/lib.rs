//! Register pressure and its trackers for wavesched.
