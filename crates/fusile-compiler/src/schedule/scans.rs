//! Finds a nest's scans, and cuts their lines into **runs** that can be scanned side by side.
//!
//! Runs follow from the sizes alone. A first pass folds each run, a second scans their totals, and
//! the kernel then scans each run on its own and adds what came before it.
//!
//! That reads the operand twice, but no task waits on another. A run of a float sum that has no
//! negative element is capped at the next run's start, so that such a scan never falls.

use super::partial;
use crate::nest::{
    Bound, Expr, ExprId, Fold, FoldOrder, Index, Nest, Scan, Source, Store, Substitution, Var, Vars,
};
use crate::size::Size;
use fusile_ir::{Elementwise, Reduction, Scalar, State};

/// The loop of `nest` that scans follow, and those scans.
pub fn scans(nest: &Nest) -> Option<(Var, Vec<ExprId>)> {
    let exprs = nest.reachable(&nest.roots());
    nest.loops.iter().find_map(|&var| {
        let follows =
            |id: &ExprId| matches!(&nest[*id], Expr::Scan(x) if x.along.step(var) != Size::ZERO);
        let scans: Vec<ExprId> = exprs.iter().copied().filter(follows).collect();
        (!scans.is_empty()).then_some((var, scans))
    })
}

pub fn scan<'n>(nest: &'n Nest, id: ExprId) -> &'n Scan {
    let Expr::Scan(scan) = &nest[id] else { unreachable!("it is a scan") };
    scan
}

/// The loops of `nest` that lie inside the one over `var`.
pub fn inside<'n>(nest: &'n Nest, var: Var) -> &'n [Var] {
    nest.loops.rsplit(|&other| other == var).next().expect("there is one piece")
}

/// Whether the scan `id` [may be regrouped](Reduction::regroups).
pub fn regroups(nest: &Nest, id: ExprId) -> bool {
    scan(nest, id).op.regroups(nest.dtype(id))
}

/// Makes the scans' loop run their way.
pub fn run_forward(nest: &mut Nest) {
    let Some((var, ids)) = scans(nest) else { return };
    let along = scan(nest, ids[0]).along.clone();
    if along.step(var) != Size::ONE {
        nest.substitute(&Substitution::of(var, along, &[var]));
    }
}

/// Returns the pass that folds each run of `len`, and the one that scans their totals.
pub fn in_runs<'a>(
    nest: &mut Nest<'a>,
    var: Var,
    ids: &[ExprId],
    len: Size,
    partials: &mut Vec<Size>,
) -> [Nest<'a>; 2] {
    let (sizes, run) = (nest.sizes, nest.strip_mine(var, len));
    // The start of each run, and the end of the last.
    let edge = nest.new_var(sizes.add(nest.extent(run), 1), None);
    let across = sizes.product(inside(nest, var).iter().map(|&x| nest.extent(x)));
    let lines: Vars = nest.loops.iter().copied().filter(|&other| other != var).collect();
    let [mut first, mut second] = [run, edge].map(|outer| {
        let mut pass = nest.clone();
        (pass.loops, pass.stores) = ([outer].iter().chain(&lines).copied().collect(), Vec::new());
        pass
    });
    nest.loops.insert(0, run);

    let shape: Vec<Size> = second.loops.iter().map(|&var| nest.extent(var)).collect();
    let results = sizes.product(first.loops.iter().map(|&var| nest.extent(var)));
    let order = FoldOrder::of_runs(sizes, results, len, across);
    let [at_run, after_run, at_edge, before_edge] = [(run, 0), (run, 1), (edge, 0), (edge, -1)]
        .map(|(var, shift)| {
            let lines = lines.iter().map(|&line| Index::from(line));
            nest.flatten(
                &[nest.shifted(&var.into(), shift)].into_iter().chain(lines).collect::<Vec<_>>(),
                &shape,
            )
        });
    let mut pass_on = |pass: &mut Nest, address: &Index, value: ExprId| {
        let buffer = partial(partials, pass, &shape, pass.dtype(value));
        pass.stores.push(Store { buffer, address: address.clone(), value });
        Source::Buffer(buffer)
    };

    let mut change = Substitution::default();
    for &id in ids {
        let Scan { op, state, .. } = scan(nest, id).clone();
        let has_run = second.condition([Bound(second.shifted(&edge.into(), -1))]);
        let mut earlier = State::new();
        for (field, total) in total_of(&mut first, op, var, &state, order).into_iter().enumerate() {
            let (totals, dtype) = (pass_on(&mut first, &at_run, total), first.dtype(total));
            let total = second.load(totals, before_edge.clone(), has_run.clone(), dtype);
            let identity = second.add(Expr::Constant(op.neutral(field, dtype)), dtype);
            earlier.push(second.choose(has_run.clone(), [total, identity]));
        }
        let scanned =
            second.add_stateful(Expr::Scan(Scan { op, along: edge.into(), state: earlier }));
        let before: Vec<Source> =
            scanned.iter().map(|&x| pass_on(&mut second, &at_edge, x)).collect();

        let read = |nest: &mut Nest, source, address: &Index, field: usize| {
            nest.load(source, address.clone(), Some(Vec::new()), nest.dtype(state[field]))
        };
        let start: State<ExprId> =
            (0..state.len()).map(|x| read(nest, before[x], &at_run, x)).collect();
        let in_run = nest.fields(id);
        let mut whole = op.append(nest, &start, &in_run);
        if op == Reduction::Sum && nest.dtype(id).is_float() {
            let least = fold(&mut first, Reduction::Min, var, &state, None)[0];
            let least = read(nest, pass_on(&mut first, &at_run, least), &at_run, 0);
            let end = read(nest, before[0], &after_run, 0);
            whole[0] = capped(nest, whole[0], end, least);
        }
        change.exprs.extend(in_run.into_iter().zip(whole));
    }
    nest.substitute(&change);
    [first, second]
}

fn fold(
    nest: &mut Nest,
    op: Reduction,
    var: Var,
    state: &[ExprId],
    order: Option<FoldOrder>,
) -> State<ExprId> {
    nest.add_stateful(Expr::Fold(Fold {
        op,
        vars: [var][..].into(),
        state: state.into(),
        product: None,
        order,
    }))
}

/// The last state of the scan of `state` along `var`.
fn total_of(
    nest: &mut Nest,
    op: Reduction,
    var: Var,
    state: &[ExprId],
    order: FoldOrder,
) -> State<ExprId> {
    let rounds = op.rounds(nest.dtype(state[0]));
    let mut total = fold(nest, op, var, state, rounds.then_some(order));
    if op == Reduction::Sum && rounds {
        total[0] = with_zero_signed(nest, var, total[0], state[0]);
    }
    total
}

/// The sum `total` of `value` along `var`, but -0.0 if every element is: a fold starts from +0.0.
fn with_zero_signed(nest: &mut Nest, var: Var, total: ExprId, value: ExprId) -> ExprId {
    use Elementwise::{Complex, Copysign, Imag, Real, Signbit, Where};
    let dtype = nest.dtype(value);

    let one = nest.add(Expr::Constant(Scalar::from_i64(dtype.real(), 1)), dtype.real());
    let signed = |nest: &mut Nest, [total, value]: [ExprId; 2]| {
        let sign = nest.apply(Copysign, &[one, value]);
        let greatest = fold(nest, Reduction::Max, var, &[sign], None)[0];
        let (is_negative, negative) =
            (nest.apply(Signbit, &[greatest]), nest.apply(Copysign, &[total, greatest]));
        nest.apply(Where, &[is_negative, negative, total])
    };
    if !dtype.is_complex() {
        return signed(nest, [total, value]);
    }
    let parts = [Real, Imag].map(|part| {
        let both = [total, value].map(|x| nest.apply(part, &[x]));
        signed(nest, both)
    });
    nest.apply(Complex, &parts)
}

/// `sum`, but at most `end` if the run's `least` element is not negative. The run's total was
/// rounded in another order, so the sum could otherwise fall where the next run starts from `end`.
fn capped(nest: &mut Nest, sum: ExprId, end: ExprId, least: ExprId) -> ExprId {
    use Elementwise::{Less, LessEqual, Where};
    let dtype = nest.dtype(sum);
    let [zero, infinity] =
        [0.0, f64::INFINITY].map(|x| nest.add(Expr::Constant(Scalar::from_f64(dtype, x)), dtype));
    let rises = nest.apply(LessEqual, &[zero, least]);
    let limit = nest.apply(Where, &[rises, end, infinity]);
    let is_over = nest.apply(Less, &[limit, sum]);
    nest.apply(Where, &[is_over, limit, sum])
}
