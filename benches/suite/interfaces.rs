//! A whole file through each way of calling wavesched.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libloading::{Library, Symbol};
use wavesched::mir::TargetOptions;
use wavesched::{Effort, Scheduler};

use crate::{Timer, programs};

pub fn time(timer: &mut Timer<'_>) {
    let input = timer.input;
    for (name, effort) in [("command", Effort::Default), ("command-fast", Effort::Fast)] {
        timer.time("interface", name, |bencher| {
            let path = input.save();
            bencher.iter_custom(|runs| (0..runs).map(|_| programs::command(&path, effort)).sum());
        });
    }
    timer.time("interface", "rust", |bencher| {
        let (target, scheduler) = (TargetOptions::default(), Scheduler::default());
        let schedule = || wavesched::schedule_mir(&input.text, &target, &scheduler);
        bencher.iter(|| schedule().expect("it is scheduled"));
    });
    timer.time("interface", "c", |bencher| time_c(bencher, &input.text));
}

pub fn time_plugin(timer: &mut Timer<'_>) {
    let input = timer.input;
    timer.time("interface", "plug-in", |bencher| {
        let path = input.save();
        bencher
            .iter_custom(|runs| (0..runs).map(|_| programs::plugin_pass(&path, input.gpu)).sum());
    });
}

type Handle = *mut c_void;
type New = unsafe extern "C" fn() -> Handle;
type Free = unsafe extern "C" fn(Handle);
type ScheduleMir = unsafe extern "C" fn(
    Handle,
    *const u8,
    usize,
    *const c_char,
    *mut Handle,
    *mut Handle,
) -> c_int;

fn time_c(bencher: &mut criterion::Bencher<'_>, mir: &str) {
    // SAFETY: the types are those of `wavesched.h`, and each handle is freed once. The library is
    // never unloaded, as threads of its own may outlive the calls.
    unsafe {
        let library = Box::leak(Box::new(Library::new(&*programs::C_LIBRARY).expect("it loads")));
        let new: Symbol<New> = library.get(b"wavesched_scheduler_new").unwrap();
        let schedule: Symbol<ScheduleMir> = library.get(b"wavesched_schedule_mir").unwrap();
        let free_text: Symbol<Free> = library.get(b"wavesched_text_free").unwrap();
        let free_scheduler: Symbol<Free> = library.get(b"wavesched_scheduler_free").unwrap();
        let scheduler = new();
        bencher.iter(|| {
            let mut text = null_mut();
            let status =
                schedule(scheduler, mir.as_ptr(), mir.len(), null(), &mut text, null_mut());
            assert_eq!(status, 0);
            free_text(text);
        });
        free_scheduler(scheduler);
    }
}
