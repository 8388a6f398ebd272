//! `dag`: a region's dependences in Graphviz's DOT language.

use std::io::{self, Write};
use std::path::PathBuf;

use wavesched::analysis::{Survey, critical_path};
use wavesched::ir::{Dag, DependenceKind};
use wavesched::mir::MirFunction;

use super::subject::SubjectArgs;
use crate::failure::Result;
use crate::names;
use crate::table::{brief, printable};

const CRITICAL: &str = ", color=\"#c62828\", penwidth=2.5";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedule-region dag k.mir --region 3 | dot -Tsvg -o loop.svg   Draw it, with the critical path in red
  schedule-region dag k.mir --function gemm --region 0 -o k.dot")]
pub struct Args {
    /// Write the graph here, or to standard output for -
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: &Args) -> Result {
    args.subject.read(|subject| {
        let (function, region) = subject.one_region()?;
        let dag = Survey::new(function.function()).dag(region);
        args.subject.write(&args.output, |out| write_dot(function, region, &dag, out))
    })
}

fn write_dot(
    function: &MirFunction<'_>,
    region: usize,
    dag: &Dag,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (path, cycles) = critical_path(dag);
    let step = |node| path.binary_search(&node).ok();
    let name = quoted(&brief(&names::short(function.name())));
    writeln!(out, "digraph region {{")?;
    writeln!(
        out,
        "  label=\"{name}, region {region}: the critical path, in red, takes {cycles} modelled cycles\";"
    )?;
    writeln!(out, "  labelloc=t;\n  node [shape=box, fontname=monospace, fontsize=10];")?;
    writeln!(out, "  edge [fontsize=9];")?;
    for node in dag.nodes() {
        let inst = dag.inst(node);
        let (line, text) = (function.inst_line(inst), quoted(&brief(function.inst_text(inst))));
        let (latency, mark) = (dag.timing(node).latency, step(node).map_or("", |_| CRITICAL));
        writeln!(
            out,
            "  n{} [label=\"{text}\\nline {line}, latency {latency}\"{mark}];",
            node.index()
        )?;
    }
    for (from, to) in dag.edges() {
        let (kind, style) = match to.kind {
            DependenceKind::Data => ("data", "solid"),
            DependenceKind::Anti => ("anti", "dashed"),
            DependenceKind::Output => ("output", "dashed"),
            DependenceKind::Memory => ("memory", "dotted"),
            DependenceKind::Barrier | DependenceKind::Control => ("barrier", "dotted"),
            DependenceKind::Hint => ("hint", "dotted"),
        };
        let is_critical = step(from).is_some_and(|at| path.get(at + 1) == Some(&to.node));
        let (from, latency, to) = (from.index(), to.latency, to.node.index());
        let mark = if is_critical { CRITICAL } else { "" };
        writeln!(out, "  n{from} -> n{to} [label=\"{kind} {latency}\", style={style}{mark}];")?;
    }
    writeln!(out, "}}")
}

/// `text` for a label in quotes, where Graphviz would expand escapes and HTML entities.
fn quoted(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
