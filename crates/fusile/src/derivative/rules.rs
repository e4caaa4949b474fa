//! Finds the rule for each instruction.
//!
//! Every one can be *pushed*: tangents of its operands give those of its results. To *pull* cotangents back, the
//! common ones have a rule of their own, and the rest have their forward rule [transposed].

use super::arrays::{filled, or_zeros, sum_of};
use super::cotangent::Cotangent;
use super::site::{Needs, Site, Tangents};
use super::tape::transposed;
use super::{elementwise, folds, fourier, indexing, matrices};
use crate::{Array, Result};
use fusile_ir::Elementwise::Add;
use fusile_ir::program::Combine;
use fusile_ir::{Decomposition, Routine};
use fusile_runtime::trace::{self, Exchange, Instruction, Level, Marker, Op, Operation, Rule};

/// What the rule for `instruction` reads, if these of its operands are active.
pub fn needs(instruction: &Instruction, is_active: &[bool], level: Level) -> Needs {
    let those = |is_read: &dyn Fn(usize) -> bool, results| Needs {
        operands: (0..is_active.len()).map(is_read).collect(),
        results,
    };
    let (nothing, all) = (|| those(&|_| false, false), |results| those(&|_| true, results));
    match &instruction.operation {
        Operation::Array(op) => match op {
            Op::Elementwise(op) => elementwise::needs(*op, is_active),
            Op::Reduce(op, _) | Op::Scan(op, _) if op.step() == Add => nothing(),
            Op::Reduce(..) | Op::Scan(..) => all(true),
            Op::Product(_) => those(&|at| is_active[1 - at], false),
            Op::Gather(_) => those(&|at| at > 0, false),
            Op::Call(call) => match call.routine {
                Routine::Scatter { combine: None | Some(Combine::Add), .. } => {
                    those(&|at| at == 1, false)
                }
                Routine::Scatter { .. } => all(true),
                Routine::Decomposition(method) => matrices::needs(method, is_active),
                Routine::Sort { .. } => all(false),
                _ => nothing(),
            },
            _ => nothing(),
        },
        Operation::Loop { .. } | Operation::Branch(_) => all(false),
        Operation::Mark(Marker::Custom { level: own, inputs, .. }) if *own == level => {
            those(&|at| at >= instruction.results.len() + inputs, false)
        }
        Operation::Mark(_) | Operation::Check(_) | Operation::Exchange(_) => nothing(),
    }
}

const CAPTURED: &str = "custom_vjp: the function reads a value that is being differentiated, which is no argument. Make it one.";

fn refused<T>(why: impl std::fmt::Display) -> Result<T> {
    Err(trace::Error::Trace(why.to_string()).into())
}

/// The tangents of the results at `site`, which has an active result and is no loop or branch.
pub fn push(site: &Site, mut tangents: Tangents) -> Result<Tangents> {
    let count = site.instruction.results.len();
    let op = match &site.instruction.operation {
        Operation::Array(op) => op,
        Operation::Exchange(exchange) => return exchanged(Exchange::clone(exchange), tangents),
        Operation::Mark(Marker::Proxy) => return Ok(tangents.split_off(1)),
        Operation::Mark(Marker::Custom { level, inputs, rule }) if *level == site.level => {
            let outputs: Vec<_> = (0..count).map(|at| site.result_type(at)).collect();
            let pull = |cotangents| follow(rule, *inputs, site, cotangents);
            return transposed(&outputs, pull, tangents.drain(count..count + inputs).collect());
        }
        _ => return Ok(tangents.drain(..count).collect()),
    };
    let only = || tangents[0].clone().expect("its first operand is active");
    let tangent = match op {
        Op::Elementwise(op) => return Ok(vec![elementwise::push(*op, site, tangents)]),
        Op::View(_) | Op::Concat(_) | Op::Update(_) | Op::Gather(_) => {
            site.on_tangents(tangents)?
        }
        Op::Reduce(op, axes) => folds::push_reduction(*op, *axes, site, only()),
        Op::Scan(op, axis) => folds::push_scan(*op, *axis, site, only()),
        Op::Product(_) => {
            let left = tangents[0].take().map(|a| site.on([a, site.operand(1).clone()]));
            let right = tangents[1].take().map(|b| site.on([site.operand(0).clone(), b]));
            return Ok(vec![sum_of([left.transpose()?, right.transpose()?])]);
        }
        Op::Call(call) => match &call.routine {
            Routine::Fourier(..)
            | Routine::ShortFourier(_)
            | Routine::Scatter { combine: None | Some(Combine::Add), .. } => {
                site.on_tangents(tangents)?
            }
            Routine::Scatter { axes, combine: Some(Combine::Min | Combine::Max) } => {
                indexing::push_extremes(*axes, site, tangents)
            }
            Routine::Sort { descending, .. } => {
                indexing::push_sort(*descending, site.operand(0), &only())
            }
            // The status is last.
            Routine::Decomposition(method) => {
                let factors = matrices::push(*method, site, tangents)?.into_iter().map(Some);
                return Ok(factors.take(count - 1).chain([None]).collect());
            }
            // A kernel is launched on constants, but for those that a function with its own rule has captured.
            Routine::User(_) | Routine::Scatter { .. } => return refused(CAPTURED),
            Routine::ArgSort { .. }
            | Routine::SearchSorted { .. }
            | Routine::Nonzero
            | Routine::Repeat => unreachable!("positions are never active"),
        },
        Op::Iota | Op::Result | Op::Deferred(_) => unreachable!("it has no operands in a program"),
    };
    Ok(vec![Some(tangent)])
}

/// The cotangents of the operands at `site`, given those of its results. It is no loop or branch. What is not dense
/// it adds to the `first` operand's sum instead.
pub fn pull(site: &Site, mut cotangents: Tangents, first: &mut Cotangent) -> Result<Tangents> {
    let count = cotangents.len();
    let op = match &site.instruction.operation {
        Operation::Array(op) => op,
        Operation::Exchange(exchange) => return exchanged(exchange.transposed(), cotangents),
        Operation::Mark(Marker::Proxy) => return Ok(vec![None, cotangents.pop().flatten()]),
        Operation::Mark(Marker::Custom { level, inputs, rule }) if *level == site.level => {
            let all =
                cotangents.into_iter().enumerate().map(|(at, x)| or_zeros(x, site.result_type(at)));
            return Ok([vec![None; count], follow(rule, *inputs, site, all.collect())?].concat());
        }
        _ => return Ok(cotangents),
    };
    let mut only = || cotangents[0].take().expect("its first result has a cotangent");
    Ok(match op {
        Op::Elementwise(op) => elementwise::pull(*op, site, &only()),
        Op::View(view) => {
            first.add_through(view, only());
            Vec::new()
        }
        Op::Gather(picks) => {
            indexing::pull_gather(picks, site, only(), first);
            Vec::new()
        }
        Op::Update(view) => {
            let (mut rest, like) = (only().value(), site.operand_type(1));
            let written =
                site.is_active[1].then(|| Array::whole(rest.view(view)).gathered_for(like));
            if site.is_active[0] {
                rest.assign(view, &filled(0.0, (like.0, &[])).value());
            }
            vec![Some(Array::whole(rest)), written]
        }
        Op::Concat(axis) => {
            let (whole, mut end) = (only(), 0);
            let part = |at: usize| {
                let start = end;
                end += site.operand_type(at).1[*axis];
                site.is_active[at].then(|| whole.part(*axis, start..end))
            };
            (0..site.is_active.len()).map(part).collect()
        }
        Op::Reduce(op, axes) => vec![Some(folds::pull_reduction(*op, *axes, site, only()))],
        Op::Scan(op, axis) if op.step() == Add => {
            vec![Some(folds::pull_running_sum(*axis, only()))]
        }
        Op::Product(_) => {
            let (whole, other) = (only(), |at: usize| site.operand(1 - at).matrix_transpose());
            let product =
                |at| if at == 0 { whole.matmul(&other(0)) } else { other(1).matmul(&whole) };
            (0..2)
                .map(|at| site.is_active[at].then(|| product(at).astype(site.operand_type(at).0)))
                .collect()
        }
        Op::Call(call) => match call.routine {
            Routine::Fourier(kind, axis) => {
                vec![Some(fourier::pull(kind, axis, site.operand_type(0), only()))]
            }
            Routine::Scatter { axes, combine: combine @ (None | Some(Combine::Add)) } => {
                indexing::pull_scatter(axes, combine.is_some(), site, only())
            }
            Routine::Decomposition(Decomposition::Solve) => matrices::pull_solve(site, only())?,
            Routine::Decomposition(Decomposition::Eigh { vectors: true })
                if cotangents[1].is_some() =>
            {
                let vectors = cotangents[1].take().expect("it is there");
                vec![Some(matrices::pull_eigh(site, cotangents[0].take(), vectors))]
            }
            _ => pull_by_transposing(site, cotangents)?,
        },
        _ => pull_by_transposing(site, cotangents)?,
    })
}

fn exchanged(exchange: Exchange, sent: Tangents) -> Result<Tangents> {
    let message = |(x, &(_, len))| or_zeros(x, (exchange.dtype, &[len])).value();
    let messages = sent.into_iter().zip(&exchange.sent).map(message).collect();
    Ok(exchange.start(messages)?.wait()?.into_iter().map(|x| Some(Array::whole(x))).collect())
}

fn pull_by_transposing(site: &Site, cotangents: Tangents) -> Result<Tangents> {
    let types: Vec<_> = (0..site.is_active.len()).map(|at| site.operand_type(at)).collect();
    let linear = |tangents: Vec<Array>| {
        push(
            site,
            tangents.into_iter().zip(&site.is_active).map(|(x, is)| is.then_some(x)).collect(),
        )
    };
    transposed(&types, linear, cotangents)
}

/// What a function's own `rule` makes of the `cotangents` of its outputs, for each of its `inputs`.
fn follow(rule: &Rule, inputs: usize, site: &Site, cotangents: Vec<Array>) -> Result<Tangents> {
    let count = cotangents.len();
    if site.is_active[..count].contains(&true) {
        return refused(CAPTURED);
    }
    let given = [site.operands_from(count + inputs), cotangents.iter().map(Array::value).collect()]
        .concat();
    let (mut all, (pulled, communicates)) = (Vec::new(), trace::watched(|| rule(given)));
    if communicates {
        return refused(
            "custom_vjp: on a grid that is split among ranks, each has only a share of a cotangent. So a rule cannot \
             read fields there.",
        );
    }
    for (at, cotangent) in (count..).zip(pulled?) {
        let (cotangent, (dtype, shape)) = (Array::whole(cotangent), site.operand_type(at));
        if cotangent.shape() != shape {
            fail!(
                Shape,
                "custom_vjp: the rule gives the shape {:?} for an argument of {shape:?}",
                cotangent.shape()
            );
        }
        all.push(site.is_active[at].then(|| cotangent.fitted(dtype)));
    }
    Ok(all)
}
