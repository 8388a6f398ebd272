//! The `schedule-region` command.

use wavesched::mir::{Edit, Module, TargetOptions};
use wavesched::scheduler::{Options, Scheduler};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let text = std::fs::read_to_string(&arguments[1])?;
    let module = Module::parse(&text, &TargetOptions::default())?;
    let scheduler = Scheduler::new(Options::default());
    let outcomes = module.functions().iter().map(|function| scheduler.run(function.function()));
    let outcomes = outcomes.collect::<Result<Vec<_>, _>>()?;
    println!("{:?}\n{:?}", outcomes[0].before, outcomes[0].after);
    let edits: Vec<Edit<'_>> =
        outcomes.iter().map(|outcome| Edit::new(&outcome.function)).collect();
    let mut out = std::io::BufWriter::new(std::fs::File::create(&arguments[3])?);
    module.write(&edits, &mut out)?;
    Ok(std::io::Write::flush(&mut out)?)
}
