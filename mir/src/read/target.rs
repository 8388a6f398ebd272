//! Works out each function's GPU and settings, as llc does.

use wavesched_amdgpu::{Convention, Gpu, Kernel, PhysReg};

use crate::error::{Cause, Fault};
use crate::syntax::cursor::Span;
use crate::syntax::document::Document;
use crate::syntax::ir_module::{Attribute, IrModule};
use crate::syntax::ir_values::IrFunction;
use crate::syntax::yaml;

/// The target, for files that do not name it. The first three fields act as llc's flags.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct TargetOptions {
    /// Replaces the module's triple. With no GPU named anywhere, it means LLVM's generic GPU.
    pub mtriple: Option<String>,
    /// The GPU of functions that have no `target-cpu` attribute.
    pub mcpu: Option<String>,
    /// Features such as `+wavefrontsize64,-xnack`, applied after each function's own.
    pub mattr: Option<String>,
    /// The bytes of LDS asked for at launch, for kernels with no `wavesched-launch-lds` attribute.
    pub launch_lds: Option<u32>,
}

/// What one function runs on.
pub(super) struct Target<'a> {
    pub gpu: Gpu,
    pub kernel: Kernel,
    pub ir: IrFunction<'a>,
    /// The value of the `occupancy` field.
    pub occupancy: Option<Span>,
}

pub(super) struct Targets<'a, 'o> {
    text: &'a str,
    ir: Option<IrModule<'a>>,
    triple: Option<&'a str>,
    options: &'o TargetOptions,
}

impl<'a, 'o> Targets<'a, 'o> {
    pub fn new(text: &'a str, ir: &'a str, options: &'o TargetOptions) -> Self {
        let ir = (!ir.trim_ascii_start().is_empty()).then(|| IrModule::new(ir));
        let triple = ir.as_ref().and_then(IrModule::triple).filter(|triple| !triple.is_empty());
        Self { text, ir, triple, options }
    }

    pub fn of(
        &mut self,
        document: &Document<'a>,
        launch_lds: Option<u32>,
    ) -> Result<Target<'a>, Fault> {
        let place = Span::locate(self.text, document.name);
        let mut kernel = Kernel { convention: Convention::Callable, ..Kernel::default() };
        kernel.launch_lds = launch_lds.or(self.options.launch_lds);
        let (mut attributes, mut function) = (Vec::new(), IrFunction::default());
        if let Some(ir) = &mut self.ir {
            let name = document.symbol();
            let missing = || format!("the IR module does not define the function `{name}`");
            let header = ir.header(&name).ok_or_else(|| Cause::Malformed(missing()).at(place))?;
            let convention = header.prefix.split_ascii_whitespace().find_map(Convention::named);
            kernel.convention = convention.unwrap_or(Convention::Callable);
            kernel.dynamic_lds = ir.uses_dynamic_lds(&header);
            function =
                IrFunction { signature: header.signature(), body: header.body(), ..function };
            attributes = header.attributes;
        }
        let gpu = self.gpu(&attributes, place)?;
        for (key, value) in attributes {
            let place = Span::locate(self.text, value);
            kernel
                .set_attribute(key, value)
                .map_err(|error| Cause::Malformed(error.to_string()).at(place))?;
        }
        let occupancy = apply_function_info(self.text, document.function_info, &mut kernel)?;
        Ok(Target { gpu, kernel, ir: function, occupancy })
    }

    fn gpu(&self, attributes: &[Attribute<'a>], function: Span) -> Result<Gpu, Fault> {
        let attribute = |name| {
            let found = attributes.iter().rfind(|(key, value)| *key == name && !value.is_empty());
            found.map(|&(_, value)| value)
        };
        let place =
            |part: Option<&str>| part.map_or(function, |part| Span::locate(self.text, part));
        let triple = self.options.mtriple.as_deref().or(self.triple);
        let is_other =
            |triple: &&str| !triple.starts_with("amdgcn") && !triple.starts_with("amdgpu");
        if let Some(other) = triple.filter(is_other) {
            let in_file = self.triple.filter(|&own| own == other);
            return Err(Cause::OtherTarget(other.to_owned()).at(place(in_file)));
        }
        let own_cpu = attribute("target-cpu");
        let cpu = own_cpu.or(self.options.mcpu.as_deref());
        if triple.is_none() && cpu.is_none() {
            return Err(Cause::NoTarget.at(function));
        }
        let features = [attribute("target-features"), self.options.mattr.as_deref()];
        let features = features.into_iter().flatten().collect::<Vec<_>>().join(",");
        Gpu::new(triple.unwrap_or_default(), cpu.unwrap_or_default(), &features)
            .map_err(|error| Cause::BadTarget(error.to_string()).at(place(own_cpu)))
    }
}

/// Returns where the value of `occupancy` stands.
pub(crate) fn apply_function_info(
    text: &str,
    info: &str,
    kernel: &mut Kernel,
) -> Result<Option<Span>, Fault> {
    let mut occupancy = None;
    for (key, value) in yaml::fields(info) {
        let place = Span::locate(text, value);
        let value = value.trim_matches(['\'', '"']);
        let number = || value.parse().map_err(|_| Cause::Expected("a number").at(place));
        match key {
            "ldsSize" => kernel.lds_size = number()?,
            "dynLDSAlign" => kernel.dynamic_lds |= number()? > 1,
            "occupancy" => (kernel.occupancy, occupancy) = (number()?, Some(place)),
            "memoryBound" => kernel.memory_bound = value == "true",
            "waveLimiter" => kernel.wave_limiter = value == "true",
            "scratchRSrcReg"
            | "frameOffsetReg"
            | "stackPtrOffsetReg"
            | "sgprForEXECCopy"
            | "longBranchReservedReg"
            | "vgprForAGPRCopy" => {
                kernel.reserved.extend(value.strip_prefix('$').and_then(PhysReg::named));
            }
            // Only the entries of `argumentInfo` have this key.
            "reg" => kernel.preloaded_sgprs += value.matches("sgpr").count() as u32,
            _ => {}
        }
    }
    Ok(occupancy)
}
