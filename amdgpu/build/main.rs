//! Turns the text in `tables/` into static data that needs no work at start-up.

mod classes;
#[path = "../src/isa/facts.rs"]
mod facts;
mod opcodes;

use std::path::PathBuf;
use std::str::FromStr;

use facts::{ABSENT, hash};

fn main() {
    println!("cargo::rerun-if-changed=tables");
    opcodes::write();
    classes::write_classes();
    classes::write_sub_registers();
}

fn lines(table: &str) -> impl Iterator<Item = &str> {
    table.lines().filter(|line| !line.starts_with('#'))
}

fn list(column: &str) -> impl Iterator<Item = &str> {
    column.split(',').filter(|&item| item != "-")
}

fn number<T: FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("{text:?} in a table is not a number that fits"))
}

fn save(file: &str, contents: impl AsRef<[u8]>) {
    let directory = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    std::fs::write(directory.join(file), contents).expect("OUT_DIR is writable");
}

/// Writes the names end to end, where each starts, and an open-addressed table of their indices.
fn save_names(table: &str, names: &[&str]) {
    let mut starts = vec![0];
    let mut slots = vec![ABSENT; (names.len() * 2).next_power_of_two()];
    for (index, name) in names.iter().enumerate() {
        starts.push(starts[index] + name.len() as u32);
        let free = (hash(name.as_bytes())..).map(|slot| slot % slots.len());
        let slot = free.into_iter().find(|&slot| slots[slot] == ABSENT).expect("half are free");
        slots[slot] = index.try_into().expect("a table has fewer than 65,535 names");
    }
    save(&format!("{table}.text"), names.concat());
    save(
        &format!("{table}.starts"),
        starts.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
    );
    save_numbers(&format!("{table}.slots"), slots);
}

fn save_numbers(file: &str, numbers: Vec<u16>) {
    save(file, numbers.into_iter().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
}
