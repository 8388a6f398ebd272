//! Typed indices, which key the maps of `cranelift-entity`.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        pub struct $name(u32);

        impl $name {
            /// The id at `index`. Ids count from zero in order of creation.
            #[inline]
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            /// The position of this id in dense tables.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl cranelift_entity::EntityRef for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self::new(index)
            }

            #[inline]
            fn index(self) -> usize {
                self.index()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

id!(
    /// A virtual register of a function.
    Reg, "reg"
);
id!(
    /// An instruction of a function. It keeps its id wherever it moves.
    Inst, "inst"
);
id!(
    /// A block of a function, numbered in layout order. The first is the entry.
    Block, "block"
);
id!(
    /// An instruction of a region, numbered in input order. Debug instructions are not nodes.
    Node, "node"
);
id!(
    /// Lanes of a register that one write fills and that the same instructions of a region read.
    Value, "value"
);
