//! Compares GPUs and register classes with llc itself.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use wavesched_amdgpu::{Class, Gpu, Kernel, SubReg};
use wavesched_ir::Lanes;

fn llc(arguments: &[&str], input: &str) -> String {
    let mut child = Command::new("llc-22")
        .arg("-mtriple=amdgcn-amd-amdhsa")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "llc-22 {arguments:?} failed");
    String::from_utf8(output.stdout).unwrap()
}

fn after<'a>(text: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.trim().strip_prefix(label))
}

#[test]
#[ignore = "needs llc-22"]
fn occupancy_matches() {
    let mut cases = Vec::new();
    for group in ["1,64", "128,128", "65,320", "1,1024", "768,768"] {
        for (waves, lds) in [("", 0), ("2,3", 0), ("1,7", 3000), ("4", 20000), ("", 9000)] {
            for (scalars, vectors) in [(20, 10), (20, 49), (20, 61), (59, 10), (77, 10), (85, 10)] {
                cases.push((group, waves, lds, scalars, vectors));
            }
        }
    }
    let (mut module, mut kernels) = (String::new(), Vec::new());
    for (n, &(group, waves, lds, scalars, vectors)) in cases.iter().enumerate() {
        let mut kernel = Kernel { lds_size: lds, ..Kernel::default() };
        let mut attributes = String::new();
        let settings = [
            ("flat-work-group-size", group),
            ("waves-per-eu", waves),
            ("lds-size", &lds.to_string()),
        ];
        for (key, value) in settings.into_iter().filter(|setting| !setting.1.is_empty()) {
            kernel.set_attribute(&format!("amdgpu-{key}"), value).unwrap();
            write!(attributes, r#" "amdgpu-{key}"="{value}""#).unwrap();
        }
        kernel.no_flat_scratch_init = true;
        kernels.push(kernel);
        let clobbers = format!("~{{vcc}},~{{s{}}},~{{v{}}}", scalars - 1, vectors - 1);
        writeln!(
            module,
            r#"define amdgpu_kernel void @k{n}() "amdgpu-no-flat-scratch-init"{attributes} {{
                 call void asm sideeffect "", "{clobbers}"()
                 ret void
               }}"#
        )
        .unwrap();
    }
    let gpus = "gfx700 gfx803 gfx900 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1102 gfx1151 \
                gfx1201 gfx1250 gfx1030/+cumode gfx1100/+wavefrontsize64 gfx906/-xnack";
    for target in gpus.split(' ') {
        let (name, features) = target.split_once('/').unwrap_or((target, ""));
        let gpu = Gpu::new("amdgcn-amd-amdhsa", name, features).unwrap();
        let assembly = llc(&[&format!("-mcpu={name}"), &format!("-mattr={features}")], &module);
        let theirs: Vec<u32> =
            after(&assembly, "; Occupancy: ").map(|n| n.parse().unwrap()).collect();
        assert_eq!(theirs.len(), cases.len());
        for ((case, kernel), theirs) in cases.iter().zip(&kernels).zip(theirs) {
            let mut machine = gpu.machine(kernel);
            assert!(machine.occupancy(case.3, case.4).0 <= theirs, "{target} {case:?}");
            (machine.waves.ceiling, machine.waves.group) = (machine.waves.reported, 1);
            assert_eq!(machine.occupancy(case.3, case.4).0, theirs, "{target} {case:?}");
        }
    }
}

#[test]
#[ignore = "needs llc-22"]
fn every_gpu_is_known() {
    let help = Command::new("llc-22").args(["-mtriple=amdgcn", "-mcpu=help"]).output().unwrap();
    let help = String::from_utf8(help.stderr).unwrap();
    let lines = help.lines().filter(|line| line.contains("Select the"));
    let names: Vec<_> = lines.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"gfx942"));
    for name in names {
        Gpu::named(name).unwrap();
    }
}

#[test]
#[ignore = "needs llc-22"]
fn narrowed_classes_match() {
    let vectors =
        ["vreg_256", "vreg_256_align2", "areg_256_align2", "av_256", "vreg_64", "vreg_1024"];
    let mut cases = Vec::new();
    for name in vectors.into_iter().chain(["sgpr_256", "sgpr_128", "sreg_64", "sreg_64_xexec"]) {
        let class = Class::named(name).unwrap();
        let dwords = class.reg_class().dwords().min(8);
        let runs = [1, 2, 4].into_iter().flat_map(|size| (0..dwords).map(move |at| (at, size)));
        let pieces: Vec<Lanes> = runs
            .filter(|&(at, size)| at + size <= dwords && size < dwords)
            .filter(|&(at, size)| vectors.contains(&name) || at % size == 0)
            .map(|(at, size)| Lanes::dwords(at, size))
            .collect();
        for (index, &first) in pieces.iter().enumerate() {
            cases.extend(pieces[index..].iter().map(|&second| (class, [first, second])));
        }
    }
    let mut mir = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n".to_owned();
    for (n, (class, pieces)) in cases.iter().enumerate() {
        let [first, second] = pieces.map(|lanes| SubReg::with_lanes(lanes).unwrap().name());
        writeln!(mir, "    undef %{n}.{first}:{class:?} = IMPLICIT_DEF").unwrap();
        writeln!(mir, "    %{n}.{second}:{class:?} = IMPLICIT_DEF").unwrap();
    }
    let output = llc(&["-mcpu=gfx908", "-x=mir", "-run-pass=rewrite-partial-reg-uses"], &mir);
    let results = output.lines().filter_map(|line| line.strip_suffix(" = IMPLICIT_DEF")).step_by(2);
    let results: Vec<_> = results.map(|def| def.split_once(':').unwrap()).collect();
    assert_eq!(results.len(), cases.len());
    for ((class, pieces), (reg, theirs)) in cases.iter().zip(results) {
        let (ours, shift) = class.narrowed(pieces).unwrap_or((*class, 0));
        let start = reg
            .split_once('.')
            .map_or(0, |(_, sub)| SubReg::named(sub).unwrap().lanes().0.trailing_zeros());
        let shifted = pieces[0].0.trailing_zeros() - shift;
        assert_eq!((ours.name(), shifted), (theirs, start), "{class:?} {pieces:?}");
    }
}
