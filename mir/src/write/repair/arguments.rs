//! The count of user SGPRs, which llc works out anew from `argumentInfo`. The hardware puts the
//! work-group's ids behind that many registers.

use wavesched_amdgpu::Convention;

use super::Loss;
use crate::MirFunction;
use crate::syntax::cursor::{Span, line_end, line_start};
use crate::syntax::yaml;

/// The arguments that llc counts as user SGPRs when it reads them.
const USER: [&str; 7] = [
    "privateSegmentBuffer",
    "dispatchPtr",
    "queuePtr",
    "kernargSegmentPtr",
    "dispatchID",
    "flatScratchInit",
    "implicitBufferPtr",
];
/// Those that the hardware puts behind them.
const SYSTEM: [&str; 5] = [
    "workGroupIDX",
    "workGroupIDY",
    "workGroupIDZ",
    "workGroupInfo",
    "privateSegmentWaveByteOffset",
];
const FIRST_PRELOADED: &str = "firstKernArgPreloadReg";
const PRELOADED: &str = "numKernargPreloadSGPRs";

pub(super) fn repair(
    function: &MirFunction<'_>,
    out: &mut Vec<(Span, String)>,
) -> Result<(), Loss> {
    match function.kernel.convention {
        Convention::Kernel => pad(function, out),
        Convention::Callable if function.source.is_for("amdpal") => {
            drop_user_arguments(function, out);
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Each argument's key and registers.
fn arguments(info: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = yaml::fields(info).zip(yaml::fields(info).skip(1));
    pairs.filter(|(_, (key, _))| *key == "reg").map(|((key, _), (_, registers))| (key, registers))
}

/// Some gfx11 GPUs need 16 initial SGPRs, and LLVM pads the user SGPRs to get them. These GPUs
/// preload no arguments, so the count of those can stand for the padding.
fn pad(function: &MirFunction<'_>, out: &mut Vec<(Span, String)>) -> Result<(), Loss> {
    let (text, info) = (function.source.text, function.document.function_info);
    let (mut counted, mut first_system, mut preloads) = (0, None, false);
    for (key, registers) in arguments(info) {
        if USER.contains(&key) {
            counted += registers.matches("sgpr").count();
        } else if SYSTEM.contains(&key) && first_system.is_none() {
            let number = yaml::unquote(registers).strip_prefix("$sgpr").map(str::parse::<usize>);
            first_system = number.and_then(Result::ok).zip(Some(key));
        }
        preloads |= key == FIRST_PRELOADED;
    }
    let Some((wanted, anchor)) = first_system.filter(|&(wanted, _)| wanted > counted) else {
        return Ok(());
    };
    let (_, count) =
        yaml::fields(info).find(|(key, _)| *key == PRELOADED).ok_or(Loss::UserSgprs)?;
    if preloads && count.parse() == Ok(wanted - counted) {
        return Ok(());
    }
    let anchor = own_line(text, anchor).filter(|_| function.gpu.name().starts_with("gfx11"));
    let line = anchor.ok_or(Loss::UserSgprs)?;
    out.push((Span::locate(text, count), (wanted - counted).to_string()));
    if !preloads {
        let (indent, end) = yaml::margins(line.of(text));
        let entry = format!("{indent}{FIRST_PRELOADED}: {{ reg: '$sgpr{counted}' }}{end}");
        out.push((Span::point(line.start()), entry));
    }
    Ok(())
}

/// llc would count a callee's inputs, and add them to the PAL registers of compute shaders. The code
/// names the registers that it reads, so nothing needs these entries any more.
fn drop_user_arguments(function: &MirFunction<'_>, out: &mut Vec<(Span, String)>) {
    let user = arguments(function.document.function_info).filter(|(key, _)| USER.contains(key));
    let lines = user.filter_map(|(key, _)| own_line(function.source.text, key));
    out.extend(lines.map(|line| (line, String::new())));
}

/// The line of the entry `key`, with its break, if it holds that entry and no more.
fn own_line(text: &str, key: &str) -> Option<Span> {
    let at = Span::locate(text, key).start();
    let line = Span::new(line_start(text, at), text.len().min(line_end(text, at) + 1));
    let entry = line.of(text).trim_ascii();
    (entry.starts_with(key) && entry.matches('}').count() == 1).then_some(line)
}
