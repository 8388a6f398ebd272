//! Where the result of each input goes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Args;
use crate::failure::{Failure, Result};
use crate::input::is_standard_stream;

/// Each input with the path of its result, if that is to be written. Makes the output folder.
pub fn plan(args: &Args) -> Result<Vec<(&Path, Option<PathBuf>)>> {
    let inputs = args.inputs.iter().map(PathBuf::as_path);
    let Some(folder) = &args.out_dir else {
        if args.output.is_some() && inputs.len() > 1 {
            return Err(Failure::new(format!("-o names one file for {} inputs", inputs.len()))
                .help("write them into a folder with `--out-dir FOLDER`"));
        }
        return Ok(inputs.map(|input| (input, args.output.clone())).collect());
    };
    let mut taken = BTreeMap::new();
    let mut jobs = Vec::new();
    for input in inputs {
        if is_standard_stream(input) {
            return Err(Failure::new("standard input has no name to take in the output folder")
                .help("name its output with `-o FILE`"));
        }
        let destination = folder.join(input.file_name().unwrap_or_default());
        if let Some(other) = taken.insert(destination.clone(), input) {
            let [other, input, destination] = [other, input, &destination].map(Path::display);
            let cause = format!("{other} and {input} would both be written to {destination}");
            return Err(Failure::new(cause).help("rename one, or give each its own output folder"));
        }
        jobs.push((input, Some(destination)));
    }
    std::fs::create_dir_all(folder)
        .map_err(|error| Failure::io("make the folder", folder.display(), &error))?;
    Ok(jobs)
}
