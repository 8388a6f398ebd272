//! The grammar of a MIR file. Everything found is a place in the text; nothing is copied.

pub(crate) mod cursor;
pub(crate) mod document;
pub(crate) mod ir_module;
pub(crate) mod ir_types;
pub(crate) mod ir_values;
pub(crate) mod memory;
pub(crate) mod register_list;
pub(crate) mod statement;
pub(crate) mod yaml;
