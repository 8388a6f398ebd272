//! The schedulers, cost estimate and checker of wavesched.
