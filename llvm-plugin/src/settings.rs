//! A function's GPU, limits and options.

use std::borrow::Cow;

use wavesched::amdgpu::{Convention, Gpu, Kernel};
use wavesched::scheduler::Options;

use crate::Refusal;
use crate::bridge::Input;

pub(crate) struct Settings {
    pub gpu: Gpu,
    pub kernel: Kernel,
    pub options: Options,
    pub report: bool,
}

impl Settings {
    pub fn read(input: &Input) -> Result<Self, Refusal> {
        let mut kernel = Kernel { convention: convention(input.convention), ..Kernel::default() };
        kernel.dynamic_lds = input.dynamic_lds;
        let (mut options, mut report) = (Options::default(), false);
        for attribute in input.attributes.iter() {
            let (key, value) = (text(&attribute.key), text(&attribute.value));
            match key.strip_prefix("wavesched-") {
                Some("report") => report = true,
                Some("launch-lds") => {
                    kernel.set_attribute(&key, &value).map_err(Refusal::mistake)?
                }
                Some(name) => {
                    wavesched::set_option(&mut options, name, &value).map_err(Refusal::mistake)?;
                }
                None => kernel.set_attribute(&key, &value).map_err(Refusal::unable)?,
            }
        }
        wavesched::mir::read_function_info(&text(&input.function_info), &mut kernel)
            .map_err(Refusal::unable)?;
        let gpu = Gpu::new(&text(&input.triple), &text(&input.cpu), &text(&input.features));
        Ok(Self { gpu: gpu.map_err(Refusal::unable)?, kernel, options, report })
    }
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// The numbers are those of LLVM's bitcode, which never change.
fn convention(number: u32) -> Convention {
    match number {
        76 | 91 => Convention::Kernel,
        90 | 104 | 105 => Convention::ComputeShader,
        89 => Convention::PixelShader,
        87 | 88 | 93 | 95 | 96 => Convention::GeometryShader,
        _ => Convention::Callable,
    }
}
