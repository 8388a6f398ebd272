//! `wavesched.toml` and the environment.

use serde_json::json;

use crate::HIP;
use crate::support::Folder;

#[test]
fn a_wrong_setting_is_named_with_its_place() {
    let folder = Folder::with_project();
    for (text, parts) in [
        ("efort = 'max'", &["no setting `efort`", "effort, waves"][..]),
        ("effort = max", &["line 1"]),
        ("[[kernel]]\nwaves = 2", &["needs a `name`"]),
        ("[kernel]\nname = 'k'", &["`[[kernel]]`"]),
        ("[[kernel]]\nname = 'k'\nwaves = 0", &["kernel `k`", "positive number"]),
        ("[[kernel]]\nname = 'k'\nstrict = true", &["no setting `strict` here"]),
    ] {
        folder.write("wavesched.toml", text);
        folder.sh("cd tmp; wavesched-cc true").fails_with(&[&["wavesched.toml: "], parts].concat());
    }
    folder.write(
        "wavesched.toml",
        "\u{feff}effort = 'max'\r\n[[kernel]]\r\nname = 'k'\r\noff = true\r\n",
    );
    folder.sh("wavesched-cc true").succeeds();
    folder
        .sh("WAVESCHED_LAUNCH_LDS=k=8K wavesched-cc true")
        .fails_with(&["WAVESCHED_LAUNCH_LDS: `8K`"]);
}

#[test]
#[ignore = "needs clang, lld and llc 22"]
fn settings_reach_the_kernels_that_they_name() {
    let folder = Folder::with_project();
    folder
        .write("wavesched.toml", "strategy = 'min-reg'\n[[kernel]]\nname = 'blur<4*>'\noff = true");
    let build = |variables: &str| {
        folder.sh(&format!("{variables} wavesched-cc {HIP} -c blur.hip")).succeeds();
        folder.functions_in("blur.o")
    };
    let is_ours = |variables| {
        build(variables).iter().map(|each| each["kept_llvm"].is_null()).collect::<Vec<_>>()
    };
    assert_eq!(is_ours(""), [true, false]);
    folder.assert_scheduled("blur.o", 2);
    assert_eq!(is_ours("WAVESCHED_OFF='1;blur<40>=0'"), [false, true]);
    assert_eq!(build("WAVESCHED_LAUNCH_LDS='blur<8>=65536'")[0]["built"]["waves"], json!(4));
}
