//! The names of a function's virtual registers.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use wavesched_amdgpu::Class;
use wavesched_ir::{Inst, Reg};

use crate::error::{Cause, Fault};
use crate::syntax::cursor::Span;
use crate::syntax::document::Document;
use crate::syntax::register_list::{self, Entry};
use crate::syntax::statement::Register;
use crate::syntax::yaml;

/// A register's name without its `%`. To llc, `%7` and `%007` are the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Name<'a> {
    Number(u32),
    Word(&'a [u8]),
}

impl<'a> Name<'a> {
    #[inline]
    fn new(name: &'a [u8]) -> Self {
        let mut number = 0u64;
        for byte in name {
            let digit = byte.wrapping_sub(b'0');
            number = number * 10 + u64::from(digit);
            if digit > 9 || number > u32::MAX.into() {
                return Self::Word(name);
            }
        }
        Self::Number(number as u32)
    }

    fn number(self) -> Option<u32> {
        match self {
            Self::Number(number) => Some(number),
            Self::Word(_) => None,
        }
    }

    /// From a field's value, such as `5` or `'%5'`.
    fn from_scalar(scalar: &'a str) -> Self {
        Self::new(scalar.trim_matches(['\'', '"']).trim_start_matches('%').as_bytes())
    }

    #[inline]
    fn of_entry(text: &'a str, entry: &Entry) -> Self {
        entry.number.map_or_else(|| Self::from_scalar(entry.id.of(text)), Self::Number)
    }
}

/// Names to numbers. Small register numbers, which is all that llc prints, need no hashing.
#[derive(Debug)]
struct NameMap<'a> {
    /// One more than the value, or zero.
    dense: Vec<u32>,
    dense_limit: usize,
    sparse: FxHashMap<Name<'a>, u32>,
}

impl<'a> NameMap<'a> {
    fn new(document: &Document<'_>) -> Self {
        Self { dense: Vec::new(), dense_limit: document.span.len(), sparse: FxHashMap::default() }
    }

    #[inline]
    fn get(&self, name: Name<'a>) -> Option<u32> {
        match name {
            Name::Number(number) if (number as usize) < self.dense_limit => {
                self.dense.get(number as usize)?.checked_sub(1)
            }
            _ => self.sparse.get(&name).copied(),
        }
    }

    #[inline(always)]
    fn get_or_insert(&mut self, name: Name<'a>, value: u32) -> u32 {
        match name {
            Name::Number(number) if (number as usize) < self.dense_limit => {
                let number = number as usize;
                if number >= self.dense.len() {
                    self.dense.resize(number + 64, 0);
                }
                let slot = &mut self.dense[number];
                if *slot == 0 {
                    *slot = value + 1;
                }
                *slot - 1
            }
            _ => *self.sparse.entry(name).or_insert(value),
        }
    }
}

/// What the text says of one register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RegText {
    /// Its first mention, with the `%`.
    pub name: Span,
    /// The first operand that spells its class: the instruction, the operand's tag, and the class.
    pub spelled: Option<(Inst, u16, Class)>,
}

/// The registers that the body mentions, in order of first mention.
#[derive(Debug)]
pub(crate) struct Registers<'a> {
    text: &'a str,
    pub list: &'a str,
    liveins: &'a str,
    by_name: NameMap<'a>,
    pub regs: Vec<RegText>,
    entries: OnceLock<Vec<Entry>>,
    numbers: OnceLock<(Vec<u32>, u32)>,
}

impl<'a> Registers<'a> {
    pub fn new(text: &'a str, document: &Document<'a>, capacity: usize) -> Self {
        Self {
            text,
            list: document.registers,
            liveins: document.liveins,
            by_name: NameMap::new(document),
            regs: Vec::with_capacity(capacity),
            entries: OnceLock::new(),
            numbers: OnceLock::new(),
        }
    }

    /// The register that an operand names, and whether this is its first mention.
    #[inline]
    pub fn mention(&mut self, &Register { name, number, .. }: &Register) -> (Reg, bool) {
        let next = self.regs.len() as u32;
        let key = number.map_or_else(|| Name::new(&name.bytes(self.text)[1..]), Name::Number);
        let index = self.by_name.get_or_insert(key, next);
        if index == next {
            self.regs.push(RegText { name, spelled: None });
        }
        (Reg::new(index as usize), index == next)
    }

    /// The items of the `registers:` list, each with its register if the body mentions it.
    pub fn listed(&self) -> impl Iterator<Item = (&Entry, Option<Reg>)> {
        let entries = self.entries.get_or_init(|| register_list::entries(self.text, self.list));
        entries.iter().map(|entry| {
            let index = self.by_name.get(Name::of_entry(self.text, entry));
            (entry, index.map(|index| Reg::new(index as usize)))
        })
    }

    /// The class of each register, from the body or else from the list.
    pub fn classes(&self) -> Result<Vec<Class>, Fault> {
        let mut known: Vec<_> = self.regs.iter().map(|reg| Some(reg.spelled?.2)).collect();
        if known.contains(&None) {
            for (entry, reg) in self.listed() {
                if let Some(reg) = reg.filter(|reg| known[reg.index()].is_none()) {
                    let name = entry.class.of(self.text).trim_matches(['\'', '"']);
                    if !name.is_empty() {
                        known[reg.index()] =
                            Some(class_named(self.text, Span::locate(self.text, name))?);
                    }
                }
            }
        }
        let missing = |name: Span| Cause::NoClass(name.of(self.text).to_owned()).at(name);
        known
            .into_iter()
            .zip(&self.regs)
            .map(|(class, reg)| class.ok_or_else(|| missing(reg.name)))
            .collect()
    }

    /// Shows every mention that llc meets before the body's, in its order, and then the body's.
    fn names(&self, mut see: impl FnMut(Name<'a>)) {
        let text = self.text;
        for (entry, _) in self.listed() {
            see(Name::of_entry(text, entry));
            if entry.preferred.bytes(text).contains(&b'%') {
                see(Name::from_scalar(entry.preferred.of(text)));
            }
        }
        yaml::fields(self.liveins)
            .filter(|(key, value)| *key == "virtual-reg" && value.contains('%'))
            .for_each(|(_, value)| see(Name::from_scalar(value)));
        self.regs.iter().for_each(|reg| see(Name::new(&reg.name.bytes(text)[1..])));
    }

    /// The number that llc gives `reg` when it reads the file.
    pub fn number(&self, reg: Reg) -> u32 {
        self.numbers().0[reg.index()]
    }

    /// llc's number for each register, and the first that it has not given out.
    pub fn numbers(&self) -> &(Vec<u32>, u32) {
        self.numbers.get_or_init(|| {
            let dense_limit = self.by_name.dense_limit;
            let mut seen = NameMap { dense: Vec::new(), dense_limit, sparse: FxHashMap::default() };
            let mut numbers = vec![0; self.regs.len()];
            let mut next = 0;
            self.names(|name| {
                if seen.get_or_insert(name, next) == next {
                    if let Some(index) = self.by_name.get(name) {
                        numbers[index as usize] = next;
                    }
                    next += 1;
                }
            });
            (numbers, next)
        })
    }

    /// `count` numbers that name no register yet.
    pub fn unused_numbers(&self, count: usize) -> Vec<u32> {
        let mut last = None;
        self.names(|name| last = last.max(name.number()));
        match last {
            Some(last) if last > i32::MAX as u32 / 2 => {
                let mut used = rustc_hash::FxHashSet::default();
                self.names(|name| used.extend(name.number()));
                (0..).filter(|number| !used.contains(number)).take(count).collect()
            }
            last => (last.map_or(0, |last| last + 1)..).take(count).collect(),
        }
    }
}

#[inline]
pub(super) fn class_named(text: &str, name: Span) -> Result<Class, Fault> {
    Class::named(name.bytes(text)).ok_or_else(|| {
        let cause = match name.of(text) {
            bank @ ("_" | "sgpr" | "vgpr" | "agpr" | "vcc") => Cause::TooEarly(format!(":{bank}")),
            name => Cause::Unknown { kind: "register class", name: name.to_owned() },
        };
        cause.at(name)
    })
}
