//! Each function gets the better of LLVM's code and ours.

use std::fs;

use serde_json::Value;

use crate::support::{Folder, assert_contains, kernel};
use crate::tools::{clang, code, plain, tool};

/// The instructions of one function, without the labels that they name.
fn body<'a>(assembly: &'a str, name: &str) -> Vec<&'a str> {
    let text = assembly.split_once(&format!("\n{name}:")).unwrap().1;
    let lines = code(text.split_once("; -- End function").unwrap().0).into_iter();
    lines.map(|line| line.split(".L").next().unwrap()).collect()
}

fn compiled<'a>(functions: &'a Value, name: &str) -> &'a Value {
    &functions.as_array().unwrap().iter().find(|each| each["name"] == name).unwrap()["compiled"]
}

/// `k.ll` with the kernels `fft` and `twin`, which are alike.
fn twins(debug: &str) -> Folder {
    let folder = Folder::new();
    let source = fs::read_to_string(kernel("fft.cl")).unwrap();
    let own = &source[source[..source.find("void fft(").unwrap()].rfind("\n\n").unwrap()..];
    folder.write("k.cl", source.clone() + &own.replace("void fft(", "void twin("));
    clang(&folder, "k.cl", &["-mcpu=gfx90a", debug, "-I", &kernel("")], "all.ll");
    let only_kernels = ["-passes=internalize,globaldce", "-internalize-public-api-list=fft,twin"];
    tool(&folder, "opt-22", &[&only_kernels[..], &["-S", "all.ll", "-o", "k.ll"]].concat());
    folder
}

#[test]
#[ignore = "needs clang-22, ld.lld-22 and LLVM 22"]
fn one_file_holds_kernels_of_both_compiles() {
    for debug in ["-g0", "-g"] {
        let folder = twins(debug);
        let llvm = plain(&folder, "llc-22", "gfx90a", "k.ll");
        let words = ["k.ll", "--function", "twin", "--strategy", "min-reg", "--json", "-o"];
        let functions = folder.run(&[&words[..], &["k.S"]].concat()).functions();
        assert_eq!(compiled(&functions, "twin")["kept"], "wavesched", "{debug}");
        let mixed = folder.read("k.S");
        // With debug information, LLVM's order comes through MIR, and may get other registers.
        assert!(debug == "-g" || body(&mixed, "fft") == body(&llvm, "fft"));
        assert_ne!(body(&mixed, "fft"), body(&mixed, "twin"), "{debug}");
        assert_eq!(mixed.contains("\t.loc\t"), debug == "-g");
        assert_ne!(body(&mixed, "twin"), body(&llvm, "twin"), "{debug}");

        folder.run(&[&words[..], &["k.hsaco"]].concat()).succeeds();
        let notes = tool(&folder, "llvm-readelf-22", &["-h", "--notes", "k.hsaco"]);
        let vgprs =
            format!(".vgpr_count:     {}\n", compiled(&functions, "twin")["wavesched"]["vgprs"]);
        assert_contains(&notes, &["DYN (Shared object file)", &vgprs]);
    }
}

#[test]
#[ignore = "needs llc-22"]
fn a_call_costs_no_waves_unless_a_strategy_is_named() {
    let folder = Folder::new();
    folder.write(
        "k.ll",
        "target triple = \"amdgcn-amd-amdhsa\"
define internal i32 @twice(i32 %x) noinline norecurse {
  %y = shl i32 %x, 1
  ret i32 %y
}
define amdgpu_kernel void @k(ptr addrspace(3) %p) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @twice(i32 %id)
  %z = xor i32 %y, %id
  store i32 %z, ptr addrspace(3) %p
  ret void
}",
    );
    let functions = folder.schedule("k.ll -o k.s --json").functions();
    assert_eq!(compiled(&functions, "k")["why"], "ours runs fewer waves");
    assert_eq!(compiled(&functions, "twice")["kept"], "llvm");
    assert_eq!(folder.read("k.s"), plain(&folder, "llc-22", "gfx906", "k.ll"));
    assert_contains(&folder.schedule("k.ll").succeeds().out, &["Result: kept LLVM's code, since"]);

    let functions = folder.schedule("k.ll --strategy list --json").functions();
    assert_eq!(compiled(&functions, "k")["kept"], "wavesched");
    let functions = folder.schedule("k.ll --no-compare --json").functions();
    assert_eq!(compiled(&functions, "k")["kept"], "wavesched");
    assert!(compiled(&functions, "k")["llvm"].is_null());

    let compared = folder.run(&[
        "compare",
        "k.ll",
        "--mcpu",
        "gfx906",
        "--function",
        "k",
        "-s",
        "auto",
        "--with-llc",
        "--json",
    ]);
    let compared: Value = serde_json::from_str(&compared.succeeds().out).unwrap();
    assert_eq!(compared["functions"][0]["results"][0]["waves"], 8, "LLVM's figure is plain llc's");
}
