//! Times each stage and each interface, and the command and the plug-in beside LLVM.
//! `benches/README.md` says how to run it.

mod inputs;
mod interfaces;
mod programs;
mod shapes;
mod stages;
mod versus;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};

use inputs::Input;

fn main() {
    // One thread, as LLVM has.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("nothing has used the pool yet");
    if std::env::args().any(|arg| arg == "versus-llvm") {
        return versus::print();
    }
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let (kernels, shapes) = (inputs::kernels(), inputs::shapes());
    for input in kernels.iter().chain(&shapes) {
        stages::time(&mut Timer { criterion: &mut criterion, input });
        interfaces::time(&mut Timer { criterion: &mut criterion, input });
    }
    for input in &kernels {
        interfaces::time_plugin(&mut Timer { criterion: &mut criterion, input });
    }
    criterion.final_summary();
}

/// Times things on one input.
struct Timer<'a> {
    criterion: &'a mut Criterion,
    input: &'a Input,
}

impl Timer<'_> {
    /// Adds the benchmark `group/name/input`. `bench` runs only if the filter selects it.
    fn time(&mut self, group: &str, name: &str, bench: impl FnMut(&mut criterion::Bencher<'_>)) {
        let mut group = self.criterion.benchmark_group(group);
        group.sampling_mode(SamplingMode::Flat);
        group.throughput(Throughput::Elements(self.input.instructions));
        group.bench_function(BenchmarkId::new(name, &self.input.name), bench);
    }
}
