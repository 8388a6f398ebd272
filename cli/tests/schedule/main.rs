//! The main command, run as users run it.
#![cfg(unix)]

mod bad_input;
mod llvm;
mod logs;
mod output;
mod pressure;
mod scheduling;
mod support;
