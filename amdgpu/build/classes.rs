//! Packs the tables of register classes and sub-registers.

use crate::facts::{ABSENT, ClassFacts};
use crate::{lines, list, number, save, save_names};

pub fn write_classes() {
    let (mut names, mut classes, mut relations) = (Vec::new(), Vec::new(), Vec::<u16>::new());
    let end = |relations: &[u16]| u16::try_from(relations.len()).expect("relations fit 16 bits");
    for line in lines(include_str!("../tables/classes.txt")) {
        let columns: Vec<&str> = line.split(' ').collect();
        let supers = end(&relations);
        relations.extend(list(columns[7]).map(number::<u16>));
        let pieces = end(&relations);
        for row in &columns[8..] {
            let (size, pairs) = row.split_once(':').expect("a row of pieces starts with a size");
            relations.extend([number(size), list(pairs).count() as u16]);
            let class = |id| if id == "-" { ABSENT } else { number(id) };
            relations.extend(pairs.split([',', '/']).map(class));
        }
        names.push(columns[0]);
        classes.push(ClassFacts {
            bits: number(columns[1]),
            lanes: number(columns[2]),
            flags: number(columns[3]),
            weight: number(columns[4]),
            priority: number(columns[5]),
            allocatable: columns[6] == "1",
            relations: [supers, pieces, end(&relations)],
        });
    }
    save_names("classes", &names);
    save("classes.rs", format!("&{classes:?}"));
    save("relations.rs", format!("&{relations:?}"));
}

pub fn write_sub_registers() {
    let (mut names, mut lanes) = (vec![""], vec![u64::MAX]);
    for line in lines(include_str!("../tables/subregs.txt")) {
        let columns: Vec<&str> = line.split(' ').collect();
        let (offset, size) = (number::<u32>(columns[1]) / 16, number::<u32>(columns[2]) / 16);
        names.push(columns[0]);
        lanes.push(((1 << size) - 1) << offset);
    }
    save_names("subregs", &names);
    save("subregs.rs", format!("&{lanes:?}"));
}
