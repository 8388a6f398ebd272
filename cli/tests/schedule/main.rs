//! The main command, run as users run it.
#![cfg(unix)]

mod bad_input;
mod better_code;
mod llc_runs;
mod llvm;
mod logs;
mod output;
mod pressure;
mod round_trip;
mod scheduling;
mod support;
mod tools;
