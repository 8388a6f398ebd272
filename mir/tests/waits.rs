//! The waits for LDS that a schedule states at fenced barriers.

use wavesched_mir::{Edit, Module, TargetOptions};

/// The instructions written for a loop of `body` after `entry`, each cut to its first word.
fn written(gpu: &str, entry: &str, body: &str) -> String {
    let lines = |code: &str| {
        let line = |word| match word {
            "store" => {
                "DS_WRITE_B32_gfx9 undef %0:vgpr_32, undef %0, 0, 0 :: (store (s32), addrspace 3)"
            }
            "load" => {
                "%1:vgpr_32 = DS_READ_B32_gfx9 undef %0:vgpr_32, 0, 0 :: (load (s32), addrspace 3)"
            }
            "fence" => "ATOMIC_FENCE 5, 2",
            "barrier" => "S_BARRIER",
            "signal" => "S_BARRIER_SIGNAL_IMM -1",
            "wait" => "S_WAITCNT 49279",
            "lgkm" => "S_WAITCNT .Vmcnt_1_Lgkmcnt_0",
            "vm" => "S_WAITCNT .Vmcnt_0_Lgkmcnt_10",
            "block" => "bb.9:",
            other => other,
        };
        code.split_whitespace().map(|word| format!("    {}\n", line(word))).collect::<String>()
    };
    let (entry, body) = (lines(entry), lines(body));
    let text = format!(
        "name: k\nbody: |\n  bb.0:\n{entry}  bb.1:\n{body}    S_CBRANCH_SCC1 %bb.1, implicit undef $scc\n  \
         bb.2:\n    S_ENDPGM 0\n"
    );
    let options = TargetOptions { mcpu: Some(gpu.into()), ..TargetOptions::default() };
    let write = |text: &str| {
        let (module, mut out) = (Module::parse(text, &options).unwrap(), Vec::new());
        let edit = Edit { barrier_waits: true, ..Edit::new(module.functions()[0].function()) };
        module.write(&[edit], &mut out).unwrap();
        String::from_utf8(out).unwrap()
    };
    let once = write(&text);
    assert_eq!(write(&once), once);
    let kept = once
        .lines()
        .map(str::trim)
        .filter(|line| line.contains("WAIT") || line.contains("BARRIER"));
    kept.collect::<Vec<_>>().join("; ")
}

#[test]
fn an_access_that_comes_round_a_loop_is_waited_for() {
    for body in ["fence barrier store", "fence barrier load", "fence block barrier store"] {
        assert_eq!(written("gfx942", "", body), "S_WAITCNT 49279; S_BARRIER", "{body}");
    }
    assert_eq!(written("gfx1100", "", "fence barrier store"), "S_WAITCNT 64519; S_BARRIER");
    assert_eq!(
        written("gfx1201", "", "fence signal store"),
        "S_WAIT_DSCNT 0; S_BARRIER_SIGNAL_IMM -1"
    );
}

#[test]
fn no_wait_is_added_where_none_is_lost_or_none_was_wanted() {
    assert_eq!(written("gfx942", "store", "store fence barrier"), "S_BARRIER");
    assert_eq!(written("gfx942", "", "barrier store"), "S_BARRIER");
    assert_eq!(written("gfx942", "", "fence store barrier"), "S_BARRIER");
    assert_eq!(written("gfx942", "", "fence WAVE_BARRIER store"), "WAVE_BARRIER");
    assert_eq!(written("gfx942", "", "fence barrier store wait"), "S_BARRIER; S_WAITCNT 49279");
    assert_eq!(written("gfx906", "", "fence barrier store"), "S_BARRIER");
}

#[test]
fn a_wait_may_name_its_counts() {
    for gpu in ["gfx942", "gfx1030", "gfx1100"] {
        assert!(written(gpu, "", "fence barrier store lgkm").starts_with("S_BARRIER"));
        assert!(written(gpu, "", "fence barrier store vm").starts_with("S_WAITCNT"));
    }
}
