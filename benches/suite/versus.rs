//! One table of our times beside LLVM's, on the project's kernels.

use std::time::Duration;

use wavesched::Effort;

use crate::{inputs, programs};

const ROUNDS: usize = 15;
const COLUMNS: [&str; 6] = ["llc", "LLVM pass", "plug-in", "command", "fast", "start"];

pub fn print() {
    println!("Milliseconds on one thread, the least of {ROUNDS} runs\n");
    row("kernel", "instructions", COLUMNS.map(String::from));
    let (mut total, mut instructions) = ([0.0; COLUMNS.len()], 0);
    for input in inputs::kernels() {
        let (path, gpu) = (input.save(), input.gpu);
        let mut least = [Duration::MAX; COLUMNS.len()];
        // The sides take turns, so that a busy moment slows them alike.
        for _ in 0..ROUNDS {
            let times = [
                programs::llc_process(&path, gpu),
                programs::llvm_pass(&path, gpu),
                programs::plugin_pass(&path, gpu),
                programs::command(&path, Effort::Default),
                programs::command(&path, Effort::Fast),
                programs::empty_process(),
            ];
            least.iter_mut().zip(times).for_each(|(least, time)| *least = time.min(*least));
        }
        let least = least.map(|time| time.as_secs_f64() * 1e3);
        row(&input.name, input.instructions, least.map(|time| format!("{time:.2}")));
        total.iter_mut().zip(least).for_each(|(total, time)| *total += time);
        instructions += input.instructions;
    }
    row("total", instructions, total.map(|time| format!("{time:.2}")));

    let [llc, pass, plugin, default, fast, start] = total;
    println!("\n{:24}{:>14}{:>11}", "times as fast as", "LLVM pass", "llc");
    for (name, time) in [("command", default), ("command --effort fast", fast)] {
        println!("{name:24}{:14.2}{:11.2}", pass / (time - start), llc / time);
    }
    println!("{:24}{:14.2}", "plug-in", pass / plugin);
}

fn row(name: &str, instructions: impl std::fmt::Display, cells: [String; COLUMNS.len()]) {
    println!("{name:24}{instructions:>14}{}", cells.map(|cell| format!("{cell:>11}")).concat());
}
