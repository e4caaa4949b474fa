//! Chooses where a long program is cut into graphs.
//!
//! Tracing unrolls a Python loop. If it is cut at the same point of each round, its pieces are one graph with
//! other sizes, and share a plan. So the amount of code does not depend on the number of rounds.
//!
//! A cut stores whatever is read after it. Within one large expression, such as an ocean model's tendency, that is many
//! arrays which would have fused. So a piece runs on to where the fewest are in flight.

use super::program::{Instruction, Operation, Program};
use crate::node::Op;
use fusile_ir::Routine;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::mem::discriminant;
use std::ops::Range;

/// A program of up to so many instructions is planned whole.
const WHOLE: usize = 768;

/// How many instructions a piece of a longer one has, unless a small write ends it sooner or a large expression later.
const PIECE: Range<usize> = 24..136;

/// A write of up to so many elements takes less time than a wider fusion would save.
const SMALL_WRITE: usize = 4096;

/// The instructions after which all that is pending is computed, in order.
pub fn cuts(program: &Program) -> Vec<usize> {
    let (all, mut cuts, mut start) = (&program.instructions, Vec::new(), 0);
    if all.len() <= WHOLE {
        return cuts;
    }
    let severed = in_flight(program);
    while start < all.len() {
        let end = all.len().min(start + PIECE.end);
        let small_write = (start..end)
            .find(|&at| written(program, &all[at]).is_some_and(|len| len <= SMALL_WRITE));
        let best = || {
            // Any cut stores one array.
            let cost = |at: usize| severed[at].max(1);
            let mut places = start + PIECE.start..all.len().min(start + WHOLE);
            let first = places
                .clone()
                .find(|&at| cost(at) == 1)
                .or_else(|| places.clone().min_by_key(|&at| cost(at)))?;
            if first >= end {
                places.start = first;
            }
            let near = places.take(PIECE.len()).filter(|&at| cost(at) == cost(first));
            near.min_by_key(|&at| rank(program, at))
        };
        let Some(cut) = small_write.or_else(|| (end < all.len()).then(best)?) else { break };
        cuts.push(cut);
        start = cut + 1;
    }
    cuts
}

/// For each instruction, how many large arrays a cut after it would store that could otherwise fuse with their readers.
fn in_flight(program: &Program) -> Vec<i32> {
    let all = &program.instructions;
    let mut last_reads = vec![0; program.types.len()];
    program
        .results
        .iter()
        .filter_map(|x| x.value())
        .for_each(|x| last_reads[x as usize] = usize::MAX);
    let mut changes = vec![0; all.len()];
    for (at, instruction) in all.iter().enumerate().rev() {
        let (mut read, result) = (at, instruction.results.start);
        match instruction.operation {
            // It is a view's base that is stored.
            Operation::Array(Op::View(_)) => read = read.max(last_reads[result as usize]),
            Operation::Array(Op::Elementwise(_) | Op::Concat(_))
                if program.size(result) > SMALL_WRITE =>
            {
                let last = last_reads[result as usize];
                if (at..at + WHOLE).contains(&last) {
                    changes[at] += 1;
                    changes[last] -= 1;
                }
            }
            _ => {}
        }
        instruction
            .values()
            .for_each(|x| last_reads[x as usize] = last_reads[x as usize].max(read));
    }
    changes
        .iter()
        .scan(0, |count, change| {
            *count += change;
            Some(*count)
        })
        .collect()
}

/// How many elements `instruction` writes, if it is a write.
fn written(program: &Program, instruction: &Instruction) -> Option<usize> {
    match &instruction.operation {
        Operation::Array(Op::Update(view)) => Some(view.shape().iter().product()),
        Operation::Array(Op::Call(call)) if matches!(call.routine, Routine::Scatter { .. }) => {
            Some(program.type_of_operand(instruction.operands[1]).1.iter().product())
        }
        _ => None,
    }
}

/// How poor a place to cut an instruction is. A write has a buffer anyway, and a view needs none. Otherwise the
/// smaller is better, and a hash of the last few operations breaks ties alike in every round.
fn rank(program: &Program, at: usize) -> (u32, u64) {
    let instruction = &program.instructions[at];
    let class = match &instruction.operation {
        _ if written(program, instruction).is_some() => 0,
        Operation::Array(Op::View(_) | Op::Iota) => u32::MAX,
        Operation::Array(_) => 1 + program.size(instruction.results.start).max(1).ilog2() / 4,
        _ => 0,
    };
    let kind = |instruction: &Instruction| match &instruction.operation {
        Operation::Array(Op::Elementwise(op)) => FxBuildHasher.hash_one(op),
        Operation::Array(op) => FxBuildHasher.hash_one(discriminant(op)),
        _ => 0,
    };
    let recent = program.instructions[at.saturating_sub(5)..=at].iter();
    (class, recent.fold(0, |hash, instruction| FxBuildHasher.hash_one((hash, kind(instruction)))))
}
