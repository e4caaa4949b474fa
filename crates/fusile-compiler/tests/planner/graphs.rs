//! The graph's printer and verifier.

use crate::parse::parse;
use fusile_compiler::{Cpu, Processor, Tuning, plan};
use fusile_ir::Routine;
use fusile_ir::graph::Op;
use fusile_ir::launch::{Launch, Lowered};
use std::sync::Arc;

const INPUTS: &str = "%0: float32[30, 20] = input {0, 1}
%1: int64[30, 20] = input {1, 0} held
";

#[test]
fn a_graph_prints_its_symbols_by_name() {
    let (graph, _) = parse(
        "%0: float32[30, 3] = input {0, 1}
         %1: float32[28] = view(%0) {[28] -> 2 + i0, 1} wanted",
    );
    let expected = "%0: float32[s0, 3] = input {0, 1}\n\
                    %1: float32[(s0-2)] = view(%0) {[(s0-2)] -> 2 + i0, 1} wanted\n";
    assert_eq!(graph.to_string(), expected);
}

#[test]
fn the_verifier_names_each_fault() {
    let faults = [
        ("%2: float32[30, 20] = negative(%2)", "%2: an operand does not come before it"),
        ("%2: int64[0] = iota", "%2: it is empty"),
        ("%2: float32[4, 4] = input {0, 0}", "%2: its order is not one of its axes"),
        ("%2: float32[30, 20] = add(%0)", "%2: it has the wrong number of operands"),
        ("%2: float32[30, 20] = add(%0, %1)", "%2: its operands' dtypes do not suit it"),
        ("%2: float32[20, 30] = add(%0, %0)", "%2: its operands' shapes differ"),
        ("%2: float32[30, 20] = less(%0, %0)", "%2: its dtype does not follow from its operands"),
        (
            "%2: float32[30] = reduce(%0) {sum} {0}",
            "%2: its shape does not follow from its operands",
        ),
        ("%2: int64[20] = reduce(%1) {logsumexp} {0}", "%2: its operand's dtype does not suit it"),
        ("%2: float32[30, 20] = scan(%0) {sum} {2}", "%2: its axis is out of range"),
        ("%2: float32[30] = view(%0) {[30] -> 1 + i0, 0}", "%2: a map reaches outside its source"),
        ("%2: float32[30] = view(%0) {[30] -> i0}", "%2: a map has too few axes"),
        ("%2: float32[30, 20] = product(%0, %0)", "%2: its factors' shapes do not match"),
        ("%2: float32[60, 20] = concat(%0, %1) {0}", "%2: its parts' dtypes differ"),
        (
            "%2: float32[30, 20] = update(%0, %0) {[30] -> i0, 0}",
            "%2: its value does not suit its view",
        ),
        ("%2: float32[30, 20] = gather(%0, %0) {indexed, i1}", "%2: its indices do not suit it"),
        ("%2: int64[30, 20] = call(%1) {sort}", "%2: an operand is not row-major"),
        ("%2: int64[30] = result(%1) {1}", "%2: it does not follow its call"),
        (
            "%2: float32[30, 20] = call(%0) {sort}\n%3: int64[] = result(%2) {2}",
            "%3: it does not follow its call",
        ),
    ];
    for (nodes, fault) in faults {
        let (graph, symbols) = parse(&format!("{INPUTS}{nodes}"));
        assert_eq!(graph.verify(&symbols), Err(fault.into()), "{nodes}");
    }
}

/// Verifies a graph whose second node launches a kernel that takes over its operand's buffer.
fn verify_launch(text: &str) -> Result<(), String> {
    let (iota, symbols) = parse("%0: int64[4] = iota wanted");
    let mut plan = plan(&iota, &symbols, &Processor::Cpu(Cpu::X86_64), &Tuning::USUAL);
    let kernel = plan.steps.remove(0).passes.remove(0).kernel;
    let code = Arc::new(Lowered {
        name: "any".into(),
        kernel,
        grain: 1,
        notes: String::new(),
        can_fail: false,
    });
    let launch = Launch { code, slots: Default::default(), donors: [Some(0), None][..].into() };
    let (mut graph, symbols) = parse(text);
    graph.nodes[1].op = Op::Call(Routine::User(Arc::new(launch)), Box::default());
    graph.verify(&symbols)
}

#[test]
fn a_donor_has_no_other_reader_and_no_interest() {
    let launch = "%1: int64[9] = call(%0) {sort}\n%2: int64[3] = result(%1) {1}";
    let graph = |interest: &str, more: &str| {
        format!("%0: int64[9] = input {{0}}{interest}\n{launch}{more}")
    };
    assert_eq!(verify_launch(&graph("", "")), Ok(()));
    assert_eq!(verify_launch(&graph(" held", "")), Err("%1: a donor is still needed".into()));
    let read_again = graph("", "\n%3: int64[9] = negative(%0)");
    assert_eq!(verify_launch(&read_again), Err("%1: a donor has another reader".into()));
}
