//! Which accesses alias scopes separate.

use wavesched_ir::Inst;
use wavesched_mir::{Module, TargetOptions};

const HEAD: &str = "--- |
  define void @f(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c) { ret void }
  !0 = distinct !{!0}
  !1 = distinct !{!1, !0}
  !2 = distinct !{!2, !0}
  !3 = distinct !{!3, !0}
  !10 = !{}
  !11 = !{!1}
  !12 = !{!2}
  !13 = !{!3}
  !23 = !{!2, !3}
...
---
name: f
body: |
  bb.0:
";

/// The pairs of these stores that must keep their order.
fn ordered(stores: &[&str]) -> Vec<(usize, usize)> {
    ordered_between(HEAD, stores, "")
}

fn ordered_between(head: &str, stores: &[&str], tail: &str) -> Vec<(usize, usize)> {
    let store = |target| {
        format!(
            "    GLOBAL_STORE_DWORD undef %0:vreg_64, undef %1:vgpr_32, 0, 0, implicit $exec \
             :: (store (s32) into %ir.{target}, addrspace 1)\n"
        )
    };
    let text = head.to_owned() + &stores.iter().map(store).collect::<String>() + tail;
    let options = TargetOptions { mcpu: Some("gfx942".into()), ..TargetOptions::default() };
    let module = Module::parse(&text, &options).unwrap();
    let function = module.functions()[0].function();
    let access = |index| function.access(Inst::new(index)).unwrap();
    let pairs = (0..stores.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    pairs.filter(|&(a, b)| function.machine().domains.conflict(access(a), access(b))).collect()
}

#[test]
fn a_scope_that_another_access_excludes_is_apart_from_it() {
    let a = "a, !alias.scope !11, !noalias !23";
    assert_eq!(ordered(&[a, "b, !alias.scope !12"]), []);
    assert_eq!(ordered(&[a, "b, !alias.scope !12", "c, !alias.scope !13"]), [(1, 2)]);
}

#[test]
fn scopes_that_llc_may_have_renumbered_since_separate_nothing() {
    let stores = ["a, !alias.scope !11, !noalias !12", "b, !alias.scope !12"];
    let (caller, code) = ("  define void @g() { ret void }\n", "---\nname: g\nbody: |\n  bb.0:\n");
    let before = |line: &str| HEAD.replacen(line, &format!("{caller}{line}"), 1);
    assert_eq!(ordered_between(&before("  !0 ="), &stores, code), []);
    assert_eq!(ordered_between(&before("  define"), &stores, code), [(0, 1)]);
}

#[test]
fn doubtful_scopes_separate_nothing() {
    let a = "a, !alias.scope !11, !noalias !12";
    for other in ["b", "b, !alias.scope !23", "b, !alias.scope !10", "b, !alias.scope !99"] {
        assert_eq!(ordered(&[a, other]), [(0, 1)], "{other}");
    }
    assert_eq!(ordered(&[a, "a, !alias.scope !12"]), [(0, 1)]);
}
