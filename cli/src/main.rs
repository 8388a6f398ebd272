//! The `schedule-region` command.

fn main() {}
