//! Each file of `passes/cpu` and `passes/gpu` is a graph, and the nests that one pass leaves of it.
//!
//! The file is named after the pass, and may add a case after a dot. It has a comment, the graph and
//! the expected part of the dump, with a blank line between them. `FUSILE_BLESS=1` rewrites the last.

use crate::parse::parse;
use fusile_compiler::{Cpu, Gpu, Processor, Target, Tuning, dump, plan};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn files(directory: &str) -> Vec<PathBuf> {
    let directory =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/planner/passes").join(directory);
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn pass_of(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap().split('.').next().unwrap()
}

/// The name of the pass that made a section of a dump.
fn maker(section: &str) -> Option<&str> {
    section.lines().next()?.strip_prefix("after ")?.strip_suffix(':')
}

fn check(directory: &str, processor: Processor) {
    let (files, mut seen, mut failures) = (files(directory), BTreeSet::new(), Vec::new());
    for file in &files {
        let text = fs::read_to_string(file).unwrap();
        let mut parts = text.trim_end().splitn(3, "\n\n");
        let [comment, source, expected] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (graph, symbols) = parse(source);
        let dump = dump(&graph, &symbols, &processor, &Tuning::USUAL);
        let mut sections: Vec<&str> = dump.trim_end().split("\n\n").collect();
        assert_eq!(sections[0], format!("graph:\n{source}"));
        seen.extend(sections.iter().filter_map(|&section| maker(section).map(String::from)));

        sections.retain(|section| maker(section) == Some(pass_of(file)));
        let got = sections.join("\n\n");
        if env::var_os("FUSILE_BLESS").is_some() && !got.is_empty() {
            fs::write(file, format!("{comment}\n\n{source}\n\n{got}\n")).unwrap();
        } else if got != expected || got.is_empty() {
            failures.push(format!("{} differs. The whole dump is:\n{dump}", file.display()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    seen.retain(|pass| files.iter().all(|file| pass_of(file) != pass));
    assert!(seen.is_empty(), "these passes have no file in {directory}: {seen:?}");
}

#[test]
fn each_pass_for_a_cpu_leaves_the_expected_nest() {
    check("cpu", Processor::Cpu(Cpu::X86_64_V3));
}

#[test]
fn each_pass_for_a_gpu_leaves_the_expected_nest() {
    check("gpu", Processor::Gpu(Gpu::of(Target::Sm80)));
}

#[test]
fn explain_names_the_passes_that_changed_something() {
    let (graph, symbols) = parse(
        "%0: float32[512, 1024] = input {0, 1}
         %1: float32[512] = reduce(%0) {sum} {1} wanted",
    );
    let plan = plan(&graph, &symbols, &Processor::Cpu(Cpu::X86_64_V3), &Tuning::USUAL);
    let mut text = String::new();
    plan.explain(
        &mut text,
        &graph,
        &symbols,
        ("cpu", None),
        |_, _| String::new(),
        |_| String::new(),
    )
    .unwrap();
    assert!(text.contains("  rewrites  jam_rows, choose_lanes"), "{text}");
    assert!(!text.contains("split_folds"), "{text}");
}
