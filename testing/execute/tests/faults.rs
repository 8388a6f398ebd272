//! Faults planted in LLVM's code for the first seeds, which running it must show. Needs `llc-22`.

use std::fs;
use std::sync::LazyLock;

use wavesched_emulator::Assembly;
use wavesched_execute::case::Case;
use wavesched_execute::check::Check;
use wavesched_execute::generate;
use wavesched_execute::kernel::{Array, Gpu, Kernel, Stmt, statements};
use wavesched_execute::route::{self, Build, Module, RESUME, STOP, Tools};
use wavesched_execute::shrink::shrink;

/// As many as CI runs through wavesched.
const SEEDS: u64 = 120;

static TOOLS: LazyLock<Tools> =
    LazyLock::new(|| Tools { command: "".into(), plugin: "".into(), llc: "llc-22".into() });

/// The kernels of each GPU, with the assembly of plain `llc`.
static PLAIN: LazyLock<[(Vec<Kernel>, String); 2]> = LazyLock::new(|| {
    [Gpu::Gfx942, Gpu::Gfx1100].map(|gpu| {
        let kernels = kernels(gpu, |_| true);
        let assembly = compile(&kernels);
        (kernels, assembly)
    })
});

fn kernels(gpu: Gpu, is_wanted: impl Fn(&Kernel) -> bool) -> Vec<Kernel> {
    let all = (0..SEEDS).map(generate::kernel);
    all.filter(|kernel| kernel.gpu == gpu && is_wanted(kernel)).collect()
}

fn compile(kernels: &[Kernel]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut module = Module::write(&TOOLS, kernels, folder.path()).unwrap();
    module.compile(Build::PLAIN, false).unwrap().assembly
}

/// Through MIR text with none of wavesched's repairs.
fn compile_through_text(kernels: &[Kernel]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let module = Module::write(&TOOLS, kernels, folder.path()).unwrap();
    route::run(module.llc("input.ll", "input.mir").arg(STOP)).unwrap();
    let path = folder.path().join("input.mir");
    let mir: String = fs::read_to_string(&path).unwrap().lines().map(readable).collect();
    fs::write(path, mir).unwrap();
    route::run(module.llc("input.mir", "output.s").args(RESUME)).unwrap();
    fs::read_to_string(folder.path().join("output.s")).unwrap()
}

/// `llc` cannot read back the annotations of fences, nor a branch on half of `vcc`.
fn readable(line: &str) -> String {
    let line = line.split(", mmra !").next().unwrap().to_owned() + "\n";
    if line.contains("S_CBRANCH_VCC") { line.replace("$vcc_lo", "$vcc") } else { line }
}

fn failures(kernels: &[Kernel], assembly: &str, forgives_llvm: bool) -> Vec<String> {
    let assembly = Assembly::new(assembly);
    let failure = |kernel: &Kernel| {
        let text = assembly.kernel(&kernel.name()).unwrap();
        let error = Check::new(kernel).unwrap().run(&text, forgives_llvm).err()?;
        let message = format!("{}: {error:#}", kernel.name());
        assert!(!message.contains("cannot decode"), "{message}");
        Some(message)
    };
    kernels.iter().filter_map(failure).collect()
}

#[track_caller]
fn assert_caught(caught: usize, planted: usize, least_percent: usize) {
    println!("{caught} of {planted}");
    assert!(caught > 0 && caught * 100 >= planted * least_percent, "{caught} of {planted}");
}

fn has_frame(kernel: &Kernel) -> bool {
    kernel.arrays.values().any(|array| matches!(array, Array::Stack { .. }))
}

fn has_call(kernel: &Kernel) -> bool {
    statements(&kernel.body).iter().any(|stmt| matches!(stmt, Stmt::Call { .. }))
}

/// Sends the kernels that have just these features through MIR text. Gives the failed, and all.
fn lost_in_text(gpu: Gpu, frame: bool, call: bool) -> (usize, usize) {
    let kernels = kernels(gpu, |kernel| {
        (has_frame(kernel), has_call(kernel), kernel.launch_lds()) == (frame, call, 0)
    });
    (failures(&kernels, &compile_through_text(&kernels), true).len(), kernels.len())
}

/// Lets `plant` edit the lines of each function. Gives the failed kernels, and the edited ones.
fn planted_in_assembly(plant: impl Fn(&mut Vec<&str>) -> Option<()>) -> (usize, usize) {
    let (mut caught, mut planted) = (0, 0);
    for (kernels, assembly) in &*PLAIN {
        let functions = assembly.split(",@function\n").map(|function| {
            let mut lines: Vec<_> = function.lines().collect();
            if function.contains(".amdhsa_kernel") {
                planted += plant(&mut lines).iter().count();
            }
            lines.join("\n")
        });
        let edited = functions.collect::<Vec<_>>().join(",@function\n");
        caught += failures(kernels, &edited, true).len();
    }
    (caught, planted)
}

/// The same for the outermost statements, with the result still expected of the unedited kernel.
fn planted_in_source(plant: impl Fn(&mut Kernel) -> Option<()>) -> (usize, usize) {
    let (mut caught, mut planted) = (0, 0);
    for (kernels, _) in &*PLAIN {
        let edit = |kernel: &Kernel| {
            let mut edited = kernel.clone();
            plant(&mut edited).map(|()| (kernel.clone(), edited))
        };
        let (kernels, edited): (Vec<_>, Vec<_>) = kernels.iter().filter_map(edit).unzip();
        caught += failures(&kernels, &compile(&edited), true).len();
        planted += kernels.len();
    }
    (caught, planted)
}

/// Swaps the last two neighbours for which `test` holds.
fn swap<T>(items: &mut [T], test: impl Fn(&T, &T) -> bool) -> Option<()> {
    let at = items.windows(2).rposition(|pair| test(&pair[0], &pair[1]))?;
    items.swap(at, at + 1);
    Some(())
}

/// The operands of a vector ALU instruction that writes one VGPR.
fn vector_operands(line: &str) -> Option<Vec<&str>> {
    let operands: Vec<_> = line.strip_prefix("\tv_")?.split_once(' ')?.1.split(", ").collect();
    operands[0].strip_prefix('v')?.parse::<u8>().ok().map(|_| operands)
}

#[test]
fn plain_llc_is_right() {
    for (kernels, assembly) in &*PLAIN {
        assert_eq!(failures(kernels, assembly, true), [""; 0]);
    }
}

#[test]
fn mir_text_is_right_where_it_loses_nothing() {
    assert!(matches!(lost_in_text(Gpu::Gfx942, false, false), (0, 1..)));
}

#[test]
fn the_wrong_count_of_user_sgprs_shows() {
    let (caught, planted) = lost_in_text(Gpu::Gfx1100, false, false);
    assert_caught(caught, planted, 90);
}

#[test]
fn shifted_stack_objects_show() {
    let (caught, planted) = lost_in_text(Gpu::Gfx942, true, false);
    assert_caught(caught, planted, 25);
}

#[test]
fn a_callee_that_overwrites_v40_shows() {
    let (caught, planted) = lost_in_text(Gpu::Gfx942, false, true);
    assert_caught(caught, planted, 25);
}

#[test]
fn the_wait_that_llvm_drops_at_a_barrier_shows() {
    for (kernels, assembly) in &*PLAIN {
        assert_caught(failures(kernels, assembly, false).len(), kernels.len(), 5);
    }
}

#[test]
fn the_lds_offset_that_llvm_reads_as_signed_shows() {
    for gpu in [Gpu::Gfx942, Gpu::Gfx1100] {
        let (kernels, folder) =
            (kernels(gpu, |it| it.launch_lds() > 0), tempfile::tempdir().unwrap());
        let module = Module::write(&TOOLS, &kernels, folder.path()).unwrap();
        route::run(&mut module.llc("input.ll", "output.s")).unwrap();
        let assembly = fs::read_to_string(folder.path().join("output.s")).unwrap();
        assert_caught(failures(&kernels, &assembly, true).len(), kernels.len(), 50);
    }
}

#[test]
fn a_load_that_passes_the_barrier_after_its_store_shows() {
    let (caught, planted) = planted_in_source(|kernel| {
        let at = kernel.body.windows(3).position(|stmts| match stmts {
            [Stmt::Store(to, _), Stmt::Barrier(_), Stmt::Load(_, from)] => to.array == from.array,
            _ => false,
        })?;
        kernel.body.swap(at + 1, at + 2);
        Some(())
    });
    assert_caught(caught, planted, 25);
}

#[test]
fn a_load_without_its_guard_shows() {
    let (caught, planted) = planted_in_source(|kernel| {
        let (guard, load) = kernel.body.iter_mut().rev().find_map(|stmt| match stmt {
            Stmt::If(_, then, _) if matches!(then[..], [Stmt::Load(..)]) => {
                let load = then[0].clone();
                Some((stmt, load))
            }
            _ => None,
        })?;
        *guard = load;
        Some(())
    });
    assert_caught(caught, planted, 90);
}

#[test]
fn two_dependent_instructions_swapped_show() {
    let reads = |first: &str, second: &str| {
        let (first, second) = (vector_operands(first)?, vector_operands(second)?);
        (second[1..].contains(&first[0]) && !first[1..].contains(&first[0])).then_some(())
    };
    let (caught, planted) = planted_in_assembly(|lines| swap(lines, |a, b| reads(a, b).is_some()));
    assert_caught(caught, planted, 80);
}

#[test]
fn a_value_computed_under_too_narrow_a_mask_shows() {
    let widens = |line: &str| line.starts_with("\ts_or_b") && line.contains(" exec");
    // At every join, since one alone may be in a loop of no trips, or have all lanes on its side.
    let (caught, planted) = planted_in_assembly(|lines| {
        let is_site = |&at: &usize| widens(lines[at - 1]) && vector_operands(lines[at]).is_some();
        let sites: Vec<_> = (1..lines.len()).filter(is_site).collect();
        sites.iter().for_each(|&at| lines.swap(at - 1, at));
        (!sites.is_empty()).then_some(())
    });
    assert_caught(caught, planted, 70);
}

#[test]
fn a_missing_wait_for_a_load_shows() {
    let (caught, planted) = planted_in_assembly(|lines| {
        let at = lines.iter().position(|line| line.starts_with("\ts_waitcnt vmcnt"))?;
        lines.remove(at);
        Some(())
    });
    assert_caught(caught, planted, 80);
}

#[test]
fn a_failing_kernel_shrinks_to_a_small_file_that_fails_too() {
    let fails = |kernel: &Kernel| {
        let kernels = [kernel.clone()];
        !failures(&kernels, &compile_through_text(&kernels), true).is_empty()
    };
    let large = kernels(Gpu::Gfx1100, |_| true).swap_remove(0);
    let case = Case { build: Build::PLAIN, kernel: shrink(large, fails) };
    assert!(statements(&case.kernel.body).len() <= 4, "{case:?}");

    let file = tempfile::NamedTempFile::new().unwrap();
    case.write(file.path()).unwrap();
    assert_eq!(Case::read(file.path()).unwrap(), case);
    assert!(fails(&case.kernel));
}
