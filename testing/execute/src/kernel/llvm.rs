//! Kernels as LLVM IR, in the shape that clang leaves: values in SSA form, and loops rotated.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::{Address, Array, ArrayId, Compare, CrossLane, Expr, Fenced, Gpu, Kernel, Op, Stmt};
use super::{Test, Var, statements};

/// The inputs that no kernel here reads, as in the attribute `amdgpu-no-queue-ptr`.
const UNUSED_INPUTS: &str = "dispatch-ptr queue-ptr dispatch-id heap-ptr hostcall-ptr default-queue \
    completion-action multigrid-sync-arg lds-kernel-id flat-scratch-init workitem-id-y workitem-id-z \
    workgroup-id-y workgroup-id-z cluster-id-x cluster-id-y cluster-id-z";

/// One module that holds all of `kernels`.
pub fn module<'k>(kernels: impl IntoIterator<Item = &'k Kernel>) -> String {
    let functions: String = kernels.into_iter().map(kernel).collect();
    format!(
        "target triple = \"amdgcn-amd-amdhsa\"\n\n{functions}\
         !0 = !{{!\"amdgpu-synchronize-as\", !\"local\"}}\n"
    )
}

fn kernel(kernel: &Kernel) -> String {
    let mut function = Function::new(kernel, kernel.name());
    let mut parameters = Vec::new();
    for (&id, &array) in &kernel.arrays {
        let pointer = function.pointer(id);
        let promise = match array {
            Array::Input { .. } => "noalias readonly align 4",
            Array::Output { .. } => "noalias align 4",
            Array::Plain { .. } | Array::Alias { .. } => "align 4",
            Array::LaunchLds { .. } => "align 16",
            Array::Lds { words } => {
                function.globals += &format!(
                    "{pointer} = internal addrspace(3) global [{words} x i32] poison, align 16\n"
                );
                continue;
            }
            Array::Stack { words, align } => {
                function.line(format!(
                    "{pointer} = alloca [{words} x i32], align {align}, addrspace(5)"
                ));
                continue;
            }
        };
        parameters.push((format!("ptr addrspace({}) {promise}", array.space()), pointer));
    }
    parameters.extend(kernel.scalars.keys().map(|id| ("i32".into(), format!("%s{id}"))));
    let parameters = parameters.iter().enumerate().map(|(at, (kind, name))| {
        format!("{kind} {}{name}", if at < kernel.preloaded { "inreg " } else { "" })
    });

    function.line("%thread = call i32 @llvm.amdgcn.workitem.id.x()");
    function.line("%group = call i32 @llvm.amdgcn.workgroup.id.x()");
    function.block(&kernel.body);
    function.line("ret void");
    function.finish("amdgpu_kernel void", &parameters.collect::<Vec<_>>(), "")
}

/// The value of each variable in scope.
type Values = BTreeMap<Var, String>;

struct Function<'k> {
    kernel: &'k Kernel,
    name: String,
    /// What must stand before the function: its LDS and its callees.
    globals: String,
    text: String,
    values: Values,
    label: String,
    names: usize,
    reads_hidden_arguments: bool,
}

impl<'k> Function<'k> {
    fn new(kernel: &'k Kernel, name: String) -> Self {
        let (globals, text, values) = Default::default();
        let label = "entry".into();
        Self { kernel, name, globals, text, values, label, names: 0, reads_hidden_arguments: false }
    }

    fn finish(self, kind: &str, parameters: &[String], keywords: &str) -> String {
        let Self { kernel, name, globals, text, .. } = self;
        let mut attributes = format!(
            r#"nounwind {keywords} "target-cpu"="{}" "amdgpu-flat-work-group-size"="{size},{size}""#,
            kernel.gpu.name(),
            size = kernel.group_size,
        );
        for (key, value) in &kernel.attributes {
            attributes += &format!(r#" "{key}"="{value}""#);
        }
        if kernel.lean_inputs {
            let hidden = (!self.reads_hidden_arguments).then_some("implicitarg-ptr");
            let unused = UNUSED_INPUTS.split(' ').chain(hidden);
            attributes.extend(unused.map(|input| format!(r#" "amdgpu-no-{input}""#)));
        }
        let parameters = parameters.join(", ");
        format!(
            "{globals}define {kind} @{name}({parameters}) {attributes} {{\nentry:\n{text}}}\n\n"
        )
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(["  ", line.as_ref(), "\n"]);
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Writes an instruction, and names its result.
    fn emit(&mut self, instruction: impl AsRef<str>) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name} = {}", instruction.as_ref()));
        name
    }

    fn start(&mut self, label: &str) {
        self.text.extend([label, ":\n"]);
        self.label = label.into();
    }

    fn pointer(&self, id: ArrayId) -> String {
        match self.kernel.arrays[&id] {
            Array::Lds { .. } => format!("@{}.a{}", self.kernel.name(), id.0),
            _ => format!("%a{}", id.0),
        }
    }

    fn type_of(&self, var: Var) -> String {
        words(self.kernel.width(var))
    }

    fn value(&self, var: Var) -> String {
        self.values.get(&var).cloned().unwrap_or_else(|| "zeroinitializer".into())
    }

    fn block(&mut self, block: &[Stmt]) {
        let outer = self.values.clone();
        block.iter().for_each(|stmt| self.stmt(stmt));
        self.values.retain(|var, _| outer.contains_key(var));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let result = match stmt {
            Stmt::Set(_, values) => self.tuple(values),
            Stmt::Load(var, address) => {
                let (volatile, place) = self.place(address, self.kernel.width(*var));
                self.emit(format!("load {volatile}{}, {place}", self.type_of(*var)))
            }
            Stmt::Store(address, values) => {
                let (kind, value) = (words(values.len()), self.tuple(values));
                let (volatile, place) = self.place(address, values.len());
                return self.line(format!("store {volatile}{kind} {value}, {place}"));
            }
            Stmt::AtomicAdd(_, address, value) => {
                let (pointer, value) = (self.address(address), self.expr(value));
                self.emit(format!(
                    r#"atomicrmw add {pointer}, i32 {value} syncscope("agent") monotonic"#
                ))
            }
            Stmt::If(test, then, otherwise) => return self.branch(test, then, otherwise),
            Stmt::Loop { counter, trips, body, until } => {
                return self.repeat(*counter, trips, body, until.as_ref());
            }
            Stmt::Barrier(fenced) => {
                let scope = if *fenced == Fenced::Lds { ", !mmra !0" } else { "" };
                self.line(format!(r#"fence syncscope("workgroup") release{scope}"#));
                self.line("call void @llvm.amdgcn.s.barrier()");
                return self.line(format!(r#"fence syncscope("workgroup") acquire{scope}"#));
            }
            Stmt::Fence => return self.line(r#"fence syncscope("workgroup") seq_cst"#),
            Stmt::CrossLane(_, how, value) => self.cross_lane(*how, value),
            Stmt::Matrix(sum, a, b) => self.matrix([sum, a, b].map(|&var| self.value(var))),
            Stmt::Call { result, inputs, body, norecurse } => {
                self.call(*result, inputs, body, *norecurse)
            }
            Stmt::Opaque => self.emit(r#"call i32 asm "", "=v,0"(i32 0)"#),
            Stmt::ClobberV40 => {
                return self.line(r#"call void asm sideeffect "v_mov_b32 v40, 64", "~{v40}"()"#);
            }
        };
        self.values.extend(stmt.target().map(|var| (var, result)));
    }

    fn branch(&mut self, test: &Test, then: &[Stmt], otherwise: &[Stmt]) {
        let condition = self.test(test);
        let [first, second, join] = ["then", "else", "join"].map(|stem| self.fresh(stem));
        let second = if otherwise.is_empty() { &join } else { &second };
        self.line(format!("br i1 {condition}, label %{first}, label %{second}"));
        let before = (self.label.clone(), self.values.clone());
        let ends = [(&first, then), (second, otherwise)].map(|(label, block)| {
            if *label == join {
                return before.clone();
            }
            self.start(label);
            self.block(block);
            self.line(format!("br label %{join}"));
            (self.label.clone(), mem::replace(&mut self.values, before.1.clone()))
        });
        self.join(&join, ends);
    }

    /// Starts a block that two others lead to, each with its values.
    fn join(&mut self, label: &str, [(from_a, a), (from_b, b)]: [(String, Values); 2]) {
        self.start(label);
        for (&var, value) in a.iter().filter(|(var, value)| b[var] != **value) {
            let (kind, other) = (self.type_of(var), &b[&var]);
            let phi = self.emit(format!("phi {kind} [{value}, %{from_a}], [{other}, %{from_b}]"));
            self.values.insert(var, phi);
        }
    }

    fn repeat(&mut self, counter: Var, trips: &Expr, body: &[Stmt], until: Option<&Test>) {
        let trips = self.expr(trips);
        self.values.insert(counter, "0".into());
        let [header, exit] = ["loop", "exit"].map(|stem| self.fresh(stem));
        let skip = self.emit(format!("icmp eq i32 {trips}, 0"));
        self.line(format!("br i1 {skip}, label %{exit}, label %{header}"));
        let before = (self.label.clone(), self.values.clone());

        self.start(&header);
        let set = statements(body).into_iter().filter_map(Stmt::target).chain([counter]);
        let carried: BTreeSet<_> = set.filter(|var| self.values.contains_key(var)).collect();
        let phis: Values = carried.into_iter().map(|var| (var, self.fresh("%v"))).collect();
        self.values.extend(phis.clone());
        // The phis name values of the body, so they are written after it.
        let above = mem::take(&mut self.text);
        self.block(body);
        let next = self.emit(format!("add nuw nsw i32 {}, 1", phis[&counter]));
        self.values.insert(counter, next.clone());
        let mut done = self.emit(format!("icmp eq i32 {next}, {trips}"));
        if let Some(until) = until {
            let early = self.test(until);
            done = self.emit(format!("or i1 {done}, {early}"));
        }
        self.line(format!("br i1 {done}, label %{exit}, label %{header}"));
        let body = mem::replace(&mut self.text, above);
        for (var, phi) in phis {
            let (kind, first, later) = (self.type_of(var), &before.1[&var], self.value(var));
            let (entry, latch) = (&before.0, &self.label);
            self.line(format!("{phi} = phi {kind} [{first}, %{entry}], [{later}, %{latch}]"));
        }
        self.text += &body;
        self.join(&exit, [before, (self.label.clone(), self.values.clone())]);
    }

    fn call(&mut self, result: Var, inputs: &[Var], body: &[Stmt], norecurse: bool) -> String {
        let name = self.fresh(&format!("{}.callee", self.name));
        let mut callee = Function::new(self.kernel, name.clone());
        let mut parameters = vec!["i32 %thread".to_owned(), "i32 %group".to_owned()];
        let arrays: BTreeSet<_> = statements(body).into_iter().filter_map(Stmt::array).collect();
        for id in arrays {
            let space = self.kernel.arrays[&id].space();
            parameters.push(format!("ptr addrspace({space}) {}", self.pointer(id)));
        }
        let mut arguments = parameters.clone();
        for &var in inputs {
            let (kind, parameter) = (self.type_of(var), callee.fresh("%v"));
            arguments.push(format!("{kind} {}", self.value(var)));
            parameters.push(format!("{kind} {parameter}"));
            callee.values.insert(var, parameter);
        }
        body.iter().for_each(|stmt| callee.stmt(stmt));
        callee.line(format!("ret i32 {}", callee.value(result)));
        let keywords = if norecurse { "noinline norecurse" } else { "noinline" };
        self.globals += &callee.finish("internal i32", &parameters, keywords);
        self.emit(format!("call i32 @{name}({})", arguments.join(", ")))
    }

    fn cross_lane(&mut self, how: CrossLane, value: &Expr) -> String {
        let (value, lanes) = (self.expr(value), self.kernel.gpu.wave_size());
        let call = match how {
            CrossLane::First => format!("readfirstlane.i32(i32 {value})"),
            CrossLane::Lane(lane) => format!("readlane.i32(i32 {value}, i32 {lane})"),
            CrossLane::RowShift(by) => {
                let control = 0x110 + by;
                format!(
                    "update.dpp.i32(i32 0, i32 {value}, i32 {control}, i32 15, i32 15, i1 false)"
                )
            }
            CrossLane::Butterfly(bits) => {
                let byte = self.expr(&(((Expr::Thread ^ bits) & (lanes as u32 - 1)) * 4));
                format!("ds.bpermute(i32 {byte}, i32 {value})")
            }
            CrossLane::CountOdd => {
                let odd = self.emit(format!("trunc i32 {value} to i1"));
                let mask =
                    self.emit(format!("call i{lanes} @llvm.amdgcn.ballot.i{lanes}(i1 {odd})"));
                let count =
                    self.emit(format!("call i{lanes} @llvm.ctpop.i{lanes}(i{lanes} {mask})"));
                let cast = if lanes == 32 { "bitcast" } else { "trunc" };
                return self.emit(format!("{cast} i{lanes} {count} to i32"));
            }
        };
        self.emit(format!("call i32 @llvm.amdgcn.{call}"))
    }

    fn matrix(&mut self, [sum, a, b]: [String; 3]) -> String {
        let call = match self.kernel.gpu {
            Gpu::Gfx942 => {
                let [a, b] =
                    [a, b].map(|pair| self.emit(format!("bitcast <2 x i32> {pair} to i64")));
                format!(
                    "call <4 x i32> @llvm.amdgcn.mfma.i32.16x16x32.i8\
                     (i64 {a}, i64 {b}, <4 x i32> {sum}, i32 0, i32 0, i32 0)"
                )
            }
            Gpu::Gfx1100 => format!(
                "call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x16.iu8.v8i32.v4i32\
                 (i1 true, <4 x i32> {a}, i1 true, <4 x i32> {b}, <8 x i32> {sum}, i1 false)"
            ),
        };
        self.emit(call)
    }

    /// A typed pointer.
    fn address(&mut self, Address { array, index, offset }: &Address) -> String {
        let space = self.kernel.arrays[array].space();
        let (kind, base) = (format!("ptr addrspace({space})"), self.pointer(*array));
        let mut index = format!("i32 {}", self.expr(index));
        if space == 1 {
            index = format!("i64 {}", self.emit(format!("zext {index} to i64")));
        }
        let mut pointer = self.emit(format!("getelementptr inbounds i32, {kind} {base}, {index}"));
        if *offset != 0 {
            pointer =
                self.emit(format!("getelementptr inbounds i32, {kind} {pointer}, i32 {offset}"));
        }
        format!("{kind} {pointer}")
    }

    /// What stands before and after the type in an access. Only `volatile` keeps an array on the stack.
    fn place(&mut self, address: &Address, width: usize) -> (&'static str, String) {
        let array = self.kernel.arrays[&address.array];
        let place = format!("{}, align {}", self.address(address), array.alignment(width) * 4);
        (if array.space() == 5 { "volatile " } else { "" }, place)
    }

    fn tuple(&mut self, values: &[Expr]) -> String {
        if let [value] = values {
            return self.expr(value);
        }
        if let Expr::Word(var, _) = values[0]
            && (0..self.kernel.width(var)).map(|at| Expr::Word(var, at)).eq(values.iter().cloned())
        {
            return self.value(var);
        }
        let kind = words(values.len());
        values.iter().enumerate().fold("poison".into(), |tuple, (at, value)| {
            let value = self.expr(value);
            self.emit(format!("insertelement {kind} {tuple}, i32 {value}, i32 {at}"))
        })
    }

    fn test(&mut self, Test(compare, left, right): &Test) -> String {
        let (left, right) = (self.expr(left), self.expr(right));
        self.compare(*compare, &left, &right)
    }

    fn compare(&mut self, compare: Compare, left: &str, right: &str) -> String {
        let predicate = match compare {
            Compare::Below => "ult",
            Compare::SignedBelow => "slt",
            Compare::Equal => "eq",
        };
        self.emit(format!("icmp {predicate} i32 {left}, {right}"))
    }

    fn expr(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Const(value) => (*value as i32).to_string(),
            Expr::Word(var, _) if self.kernel.width(*var) == 1 => self.value(*var),
            Expr::Word(var, word) => {
                let (kind, tuple) = (self.type_of(*var), self.value(*var));
                self.emit(format!("extractelement {kind} {tuple}, i32 {word}"))
            }
            Expr::Scalar(id) => format!("%s{id}"),
            Expr::Thread => "%thread".into(),
            Expr::Group => "%group".into(),
            Expr::Groups => self.hidden_argument(0),
            Expr::LaunchLds => self.hidden_argument(120),
            Expr::Apply(op, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| self.expr(operand)).collect();
                self.apply(*op, &operands)
            }
        }
    }

    fn hidden_argument(&mut self, offset: u32) -> String {
        self.reads_hidden_arguments = true;
        let base = self.emit("call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()");
        let at = self.emit(format!("getelementptr i8, ptr addrspace(4) {base}, i64 {offset}"));
        self.emit(format!("load i32, ptr addrspace(4) {at}, align 4"))
    }

    fn apply(&mut self, op: Op, operands: &[String]) -> String {
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| operands.get(at).map_or("", String::as_str));
        let instruction = match op {
            Op::Add => format!("add i32 {a}, {b}"),
            Op::Sub => format!("sub i32 {a}, {b}"),
            Op::Mul => format!("mul i32 {a}, {b}"),
            Op::And => format!("and i32 {a}, {b}"),
            Op::Or => format!("or i32 {a}, {b}"),
            Op::Xor => format!("xor i32 {a}, {b}"),
            Op::Shl => format!("shl i32 {a}, {}", self.emit(format!("and i32 {b}, 31"))),
            Op::Shr => format!("lshr i32 {a}, {}", self.emit(format!("and i32 {b}, 31"))),
            Op::SignedShr => format!("ashr i32 {a}, {}", self.emit(format!("and i32 {b}, 31"))),
            Op::Min => format!("call i32 @llvm.umin.i32(i32 {a}, i32 {b})"),
            Op::SignedMax => format!("call i32 @llvm.smax.i32(i32 {a}, i32 {b})"),
            Op::MulAddHigh => {
                let [a, b, c] = [a, b, c].map(|word| self.emit(format!("zext i32 {word} to i64")));
                let product = self.emit(format!("mul i64 {a}, {b}"));
                let sum = self.emit(format!("add i64 {product}, {c}"));
                format!("trunc i64 {} to i32", self.emit(format!("lshr i64 {sum}, 32")))
            }
            Op::Select(compare) => {
                format!("select i1 {}, i32 {c}, i32 {d}", self.compare(compare, a, b))
            }
            Op::ToFloat => {
                format!("bitcast float {} to i32", self.emit(format!("uitofp i32 {a} to float")))
            }
            Op::FloatAdd | Op::FloatMul | Op::Fma => {
                let floats = operands.iter().map(|bits| format!("bitcast i32 {bits} to float"));
                let floats: Vec<_> = floats.map(|cast| self.emit(cast)).collect();
                let result = self.emit(match op {
                    Op::FloatAdd => format!("fadd float {}", floats.join(", ")),
                    Op::FloatMul => format!("fmul float {}", floats.join(", ")),
                    _ => format!("call float @llvm.fma.f32(float {})", floats.join(", float ")),
                });
                format!("bitcast float {result} to i32")
            }
        };
        self.emit(instruction)
    }
}

fn words(width: usize) -> String {
    if width == 1 { "i32".into() } else { format!("<{width} x i32>") }
}
