//! `fusile emit`: a file for each kernel, and their argument layouts on standard output.

use crate::value::FromValue;
use crate::{Outcome, Program, print, write};
use fusile::{Array, Target, internal};
use std::path::{Path, PathBuf};

pub fn emit(program: &Program, target: &str, folder: &Path) -> Outcome {
    let target = internal::target_named(target)?;
    let extension = match target {
        Target::Spirv => "spv",
        Target::Msl => "metal",
        Target::Sm80 | Target::Sm90 => "ptx",
        _ => "hsaco",
    };
    let array = Array::from_value(&program.record()?)?.copy();
    let kernels = fusile::try_emit(&[array], target)?;
    if kernels.is_empty() {
        return print("no kernels: the result is already computed");
    }
    std::fs::create_dir_all(folder)
        .map_err(|error| format!("cannot write {}: {error}", folder.display()))?;

    // The passes of a sort launch the same few kernels again and again.
    let mut written: Vec<(&[u8], PathBuf)> = Vec::new();
    for kernel in &kernels {
        let number =
            written.iter().position(|known| known.0 == kernel.code).unwrap_or(written.len());
        if number == written.len() {
            let path = folder.join(format!("kernel{}.{extension}", number + 1));
            write(&path, &kernel.code)?;
            written.push((&kernel.code, path));
        }
        print(&format!(
            "{}: {}\n  {} x {} threads; {} argument bytes, {} spilled",
            written[number].1.display(),
            kernel.name,
            kernel.workgroups,
            kernel.threads,
            kernel.argument_bytes,
            kernel.spilled_bytes
        ))?;
        for (slot, argument) in kernel.arguments.iter().enumerate() {
            print(&format!("  {:4}  {argument}", 8 * slot))?;
        }
    }
    Ok(())
}
