//! Follows IR pointers back to the objects that they point into and the sums that they stand for.
//!
//! It looks no further than LLVM's basic alias analysis, so that it frees no pair of accesses that
//! LLVM's own graph keeps in order.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavesched_ir::{Allocations, Span};

use super::known_bits::{Bitwise, KnownBits};

/// The most pointers that LLVM follows from an access towards its object.
const POINTER_DEPTH: usize = 10;
/// The most integer operations that LLVM follows from an index.
const INDEX_DEPTH: usize = 6;
/// The most pointers looked at in search of all objects behind phis and selects.
const MERGED_POINTERS: usize = 32;

/// The bits of [`Allocations`] for each kind of object. Objects past that number share a bit.
const ANONYMOUS: u32 = 1;
/// Two arrays of dynamic LDS are one, so globals that are only declared count as one.
const DECLARED: u32 = 1 << 1;
const GLOBALS: u32 = 0xFC;
/// Objects of this call whose address may be stored.
const ESCAPING: u32 = 0xFF00;
const CONFINED: u32 = 0xFFFF_0000;

/// How the IR defines a value. Values go by the front end's numbers, which count from zero.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Definition {
    /// An argument of the function.
    Argument {
        /// It has the attribute `noalias`.
        noalias: bool,
        /// It lacks `nocapture` and `captures(none)`.
        captured: bool,
    },
    /// A global variable.
    Global {
        /// It has an initial value in this module.
        defined: bool,
        /// It is `constant`.
        constant: bool,
    },
    /// An `alloca`.
    Alloca,
    /// The result of a `load`.
    Loaded,
    /// A `getelementptr`, or a cast that changes nothing.
    Element {
        /// The pointer that it starts from.
        pointer: u32,
        /// What its constant indices add.
        bytes: i64,
        /// Its other indices.
        indices: SmallVec<[Index; 2]>,
    },
    /// A pointer into the object of one of these: a `phi`, a `select`, an `addrspacecast` or a
    /// buffer resource.
    Within(SmallVec<[u32; 2]>),
    /// An `add`, `or disjoint`, `mul` or `shl` with a constant: `value * scale + addend`.
    Linear {
        /// The other operand.
        value: u32,
        /// The factor.
        scale: i64,
        /// The summand.
        addend: i64,
        /// It does not wrap as an unsigned number.
        nuw: bool,
        /// It does not wrap as a signed number.
        nsw: bool,
    },
    /// A `zext` or `sext`.
    Extend {
        /// Its operand.
        value: u32,
        /// It is a `sext`.
        signed: bool,
    },
    /// Any other bitwise operation on two integers of at least 32 bits.
    Bitwise(Bitwise, u32, u32),
    /// An integer constant.
    Constant(i64),
    /// A thread's number in one dimension of its work-group.
    ThreadId,
    /// Anything else.
    Opaque,
}

/// An index of a `getelementptr` that is no constant.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Index {
    /// The integer.
    pub value: u32,
    /// Its width.
    pub bits: u32,
    /// The bytes from one element to the next.
    pub stride: i64,
}

/// What the IR tells of a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Origin {
    /// A number for its root and variable indices, and its constant distance from their sum.
    pub sum: Option<(u32, i64)>,
    /// The least offset that it may have from its root, and as a size how much more, if it is in LDS.
    pub extent: Option<Span>,
    /// The objects that it may point into.
    pub allocations: Allocations,
    /// Whether nothing may write these objects while the function runs.
    pub immutable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
enum Extension {
    None,
    Zero,
    Sign,
}

/// An integer, how it is widened, and its factor.
type Term = (u32, Extension, i64);
type Terms = SmallVec<[Term; 3]>;

/// Works out the [`Origin`] of each pointer of one function.
#[derive(Debug, Default)]
pub struct Pointers {
    definitions: Vec<Option<Definition>>,
    origins: FxHashMap<u32, Origin>,
    roots: FxHashMap<u32, (Allocations, bool)>,
    sums: FxHashMap<(u32, Terms), u32>,
    /// The bit of each identified object.
    objects: FxHashMap<u32, u32>,
}

impl Pointers {
    /// The origin of `pointer`, which is in `address_space`. `define` is asked once for each value.
    pub fn origin(
        &mut self,
        pointer: u32,
        address_space: u32,
        define: &mut dyn FnMut(u32) -> Definition,
    ) -> Origin {
        if let Some(&known) = self.origins.get(&pointer) {
            return known;
        }
        let width = if matches!(address_space, 0 | 1 | 4) { 64 } else { 32 };
        let (mut root, mut terms, mut offset) = (pointer, Terms::new(), 0i64);
        for _ in 0..POINTER_DEPTH {
            let Definition::Element { pointer, bytes, indices } = self.definition(root, define)
            else {
                break;
            };
            (root, offset) = (pointer, offset.wrapping_add(bytes));
            for index in indices {
                let (term, constant) = self.term(index, width, define);
                terms.push(term);
                offset = offset.wrapping_add(constant);
            }
        }
        terms.sort_unstable();
        // Swizzled tiles in LDS have indices that differ in more than a constant.
        let extent =
            (address_space == 3).then(|| self.extent(root, offset, &terms, define)).flatten();
        let next = self.sums.len() as u32;
        let base = *self.sums.entry((root, terms)).or_insert(next);
        // Addresses wrap, so offsets that are far apart may be equal.
        let sum = (offset.unsigned_abs() < 1 << (width - 2)).then_some((base, offset));
        let (allocations, immutable) = match self.roots.get(&root) {
            Some(&known) => known,
            None => self.objects_behind(root, define),
        };
        self.roots.insert(root, (allocations, immutable));
        *self.origins.entry(pointer).or_insert(Origin { sum, extent, allocations, immutable })
    }

    fn definition(&mut self, value: u32, define: &mut dyn FnMut(u32) -> Definition) -> Definition {
        let at = value as usize;
        if at >= self.definitions.len() {
            self.definitions.resize(at + 1, None);
        }
        self.definitions[at].get_or_insert_with(|| define(value)).clone()
    }

    fn extent(
        &mut self,
        root: u32,
        offset: i64,
        terms: &[Term],
        define: &mut dyn FnMut(u32) -> Definition,
    ) -> Option<Span> {
        let (mut least, mut spread) = (offset, 0u32);
        for &(leaf, _, factor) in terms {
            let bits = KnownBits::of(leaf, &mut |value| self.definition(value, define));
            let ((low, high), factor) = (bits.range()?, u32::try_from(factor).ok()?);
            least = least.checked_add(low.checked_mul(factor)?.into())?;
            spread = spread.checked_add((high - low).checked_mul(factor)?)?;
        }
        (least.unsigned_abs() < 1 << 30).then_some(Span { base: root, size: spread, offset: least })
    }

    /// Splits what `index` adds to a pointer of `width` bits into a term and a constant.
    fn term(
        &mut self,
        index: Index,
        width: u32,
        define: &mut dyn FnMut(u32) -> Definition,
    ) -> (Term, i64) {
        let mut extension = if index.bits < width { Extension::Sign } else { Extension::None };
        let (mut leaf, mut factor, mut constant) = (index.value, index.stride, 0i64);
        for _ in 0..INDEX_DEPTH {
            match self.definition(leaf, define) {
                Definition::Linear { value, scale, addend, nuw, nsw } => {
                    let survives_widening = match extension {
                        Extension::None => true,
                        Extension::Zero => nuw && scale >= 0 && addend >= 0,
                        Extension::Sign => nsw,
                    };
                    if !survives_widening {
                        break;
                    }
                    constant = constant.wrapping_add(addend.wrapping_mul(factor));
                    (leaf, factor) = (value, factor.wrapping_mul(scale));
                }
                Definition::Extend { value, signed: false } => {
                    (leaf, extension) = (value, Extension::Zero);
                }
                Definition::Extend { value, signed: true } if extension != Extension::Zero => {
                    (leaf, extension) = (value, Extension::Sign);
                }
                _ => break,
            }
        }
        ((leaf, extension, factor), constant)
    }

    /// The objects that `root` may point into, and whether all of them are immutable.
    fn objects_behind(
        &mut self,
        root: u32,
        define: &mut dyn FnMut(u32) -> Definition,
    ) -> (Allocations, bool) {
        let (mut bits, mut immutable, mut merges, mut too_deep) = (0, true, 0, false);
        // A root that is still an element has used up the depth.
        let spent = matches!(self.definition(root, define), Definition::Element { .. });
        let mut found: SmallVec<[_; 8]> = smallvec![(root, usize::from(spent) * POINTER_DEPTH)];
        let mut visited = 0;
        while let Some(&(value, depth)) = found.get(visited) {
            visited += 1;
            let mut reach = |next: u32, depth| {
                if found.len() <= MERGED_POINTERS && found.iter().all(|seen| seen.0 != next) {
                    found.push((next, depth));
                }
            };
            let (more, constant) = match self.definition(value, define) {
                Definition::Element { pointer, .. } => {
                    too_deep |= depth >= POINTER_DEPTH;
                    reach(pointer, depth + 1);
                    (0, true)
                }
                Definition::Within(pointers) if !pointers.is_empty() => {
                    merges += usize::from(pointers.len() > 1);
                    pointers.into_iter().for_each(|pointer| reach(pointer, depth + 1));
                    (0, true)
                }
                Definition::Argument { noalias: true, captured } => {
                    (self.bit(value, if captured { ESCAPING } else { CONFINED }), false)
                }
                Definition::Argument { .. } => (ANONYMOUS | DECLARED | GLOBALS, false),
                Definition::Global { defined: true, constant } => {
                    (self.bit(value, GLOBALS), constant)
                }
                Definition::Global { constant, .. } => (DECLARED, constant),
                Definition::Alloca => (self.bit(value, ESCAPING), false),
                Definition::Loaded => (!CONFINED, false),
                _ => return (Allocations::ANY, false),
            };
            (bits, immutable) = (bits | more, immutable && constant);
            if found.len() > MERGED_POINTERS {
                return (Allocations::ANY, false);
            }
        }
        // Behind several phis, LLVM only tells identified objects from each other.
        let allocations = match merges > 1 {
            _ if too_deep || bits == 0 => Allocations::ANY,
            true if bits & ANONYMOUS != 0 => Allocations::ANY,
            true => Allocations(bits | ANONYMOUS),
            false => Allocations(bits),
        };
        (allocations, immutable && bits != 0)
    }

    /// The bit of `object`, which is one of `kind`.
    fn bit(&mut self, object: u32, kind: u32) -> u32 {
        let place = self.objects.len() as u32 % kind.count_ones();
        *self.objects.entry(object).or_insert(1 << (kind.trailing_zeros() + place))
    }
}
