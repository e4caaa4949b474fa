//! Chooses which loop of a list fills the vector lanes, by estimating each choice's instructions.
//!
//! Any loop may, not only the innermost: the loops inside it then run on whole vectors. So a fold
//! is vectorised either **along** its own loop, and combined across lanes at the end, or **across**
//! a loop around it, with one result in each lane.
//!
//! A fold that has an [order](super::order) has no such choice.

use super::body::Body;
use super::{Context, instructions, order, reshape, transpose};
use crate::nest::SHORT;
use crate::nest::{Expr, ExprId, Index, Method, Nest, Tile, Var, VarSet};
use fusile_ir::DType;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// A loop that fills this many lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Choice {
    pub var: Var,
    pub width: usize,
}

pub struct Chooser<'a> {
    nest: &'a Nest<'a>,
    context: Context<'a>,
    /// What a fold or tile costs, on its own or across a loop around it.
    known: RefCell<FxHashMap<(ExprId, Option<Choice>), f64>>,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(nest: &'a Nest, context: Context<'a>) -> Chooser<'a> {
        Chooser { nest, context, known: RefCell::default() }
    }

    /// The best loop of `body` to vectorise, if any is worth it.
    pub fn choose(&self, body: &Body) -> Option<Choice> {
        self.best(body).0
    }

    /// Whether `fold`, which varies across `choice`, is cheaper one lane at a time.
    pub fn prefers_along(&self, fold: ExprId, choice: Choice) -> bool {
        !self.has_copies(fold, choice.var)
            && choice.width as f64 * self.inner_cost(fold, None)
                < self.inner_cost(fold, Some(choice))
    }

    /// Whether `fold` reads a tile that each lane of `var` has a copy of, and so must stay across them.
    pub fn has_copies(&self, fold: ExprId, var: Var) -> bool {
        let nest = self.nest;
        let is_copied = |id| matches!(nest[id], Expr::Tile(_)) && nest.free(id).contains(var);
        nest.reachable(&[fold]).into_iter().any(is_copied)
    }

    fn best(&self, body: &Body) -> (Option<Choice>, f64) {
        let nest = self.nest;
        let exprs = nest.reachable(&body.roots);
        let is_single =
            |&&id: &&ExprId| matches!(&nest[id], Expr::Tile(x) if !self.suits_each_lane(x));
        let barred: VarSet = exprs.iter().filter(is_single).map(|&id| nest.free(id)).collect();
        if let Some(fold) = body.ordered {
            let (var, width) = (nest.innermost(fold), order::lanes(nest, fold, self.context));
            let choice = (width > 1 && !barred.contains(var)).then_some(Choice { var, width });
            let combining = choice.map_or(0.0, |_| self.context.tuning.horizontal_fold);
            return (choice, self.cost(body, choice, true) + combining);
        }
        let is_plain = exprs.iter().all(|&id| nest[id].loops().is_empty());
        let candidates =
            body.loops.iter().rev().filter(|&&var| !barred.contains(var) && !nest.is_block(var));
        let mut best = (None, self.cost(body, None, true));
        for (inward, &var) in candidates.enumerate() {
            let choice = Choice { var, width: self.width(var, &exprs) };
            let cost = self.cost(body, Some(choice), true)
                + if body.is_fold { self.context.tuning.horizontal_fold } else { 0.0 };
            // Small work takes the usual choice whatever its size, and so shares one kernel.
            let is_usual = is_plain
                && inward == 0
                && (!self.context.is_large || nest.trips(var) >= choice.width as f64);
            if is_usual && (!self.context.is_large || cost < best.1) {
                return (Some(choice), cost);
            }
            if cost
                * if is_plain || best.0.is_some() {
                    self.context.tuning.clear_gain
                } else {
                    self.context.tuning.slight_gain
                }
                < best.1
            {
                best = (Some(choice), cost);
            }
        }
        best
    }

    /// Whether each lane can have a copy of `tile`, with all of them in the nearest cache.
    fn suits_each_lane(&self, tile: &Tile) -> bool {
        tile.method == Method::Direct
            && self.context.is_large
            && tile.vars.iter().all(|&var| !self.nest.is_tiled(var))
            && self.nest.sizes.estimate(tile.len) <= self.context.tuning.lane_tile_elements
    }

    /// As many lanes as fill a register with the widest type that is computed, or as the loop fills.
    pub fn width(&self, var: Var, exprs: &[ExprId]) -> usize {
        let nest = self.nest;
        let is_data = |id: ExprId| !matches!(nest[id], Expr::Position(_) | Expr::Field(..));
        let varying = exprs.iter().filter(|&&id| nest.free(id).contains(var) && is_data(id));
        let size = |dtype: DType| if dtype.is_half() { 4 } else { dtype.real().size() };
        let widest = varying.map(|&id| size(nest.dtype(id))).max();
        let any = || exprs.last().map_or(8, |&id| size(nest.dtype(id)));
        let mut width = self.context.cpu.vector_bytes / widest.unwrap_or_else(any);
        while self.context.is_large
            && width > SHORT as usize
            && nest.sizes.less(nest.extent(var), width as i64)
        {
            width /= 2;
        }
        width
    }

    /// The instructions in one run of `body`. `is_own` says whether `choice` is one of its loops.
    fn cost(&self, body: &Body, choice: Option<Choice>, is_own: bool) -> f64 {
        let nest = self.nest;
        let times = |vars: VarSet| {
            let depth =
                body.loops.iter().rposition(|&var| vars.contains(var)).map_or(0, |last| last + 1);
            let trips = |&var: &Var| match choice {
                Some(choice) if choice.var == var => {
                    // A size class is centred on whole vectors, but most of its members have a ragged end.
                    let is_ragged = nest.extent(var).constant().is_none();
                    (nest.trips(var) / choice.width as f64).ceil()
                        + self.context.tuning.ragged_end * f64::from(is_ragged)
                }
                _ => nest.trips(var),
            };
            body.loops[..depth].iter().map(trips).product::<f64>()
        };
        let is_innermost = is_own && choice.map(|choice| choice.var) == body.loops.last().copied();
        let each = |id: ExprId| {
            let choice = choice.filter(|choice| nest.free(id).contains(choice.var));
            match (&nest[id], choice) {
                (Expr::Load { .. }, Some(choice))
                    if is_innermost
                        && self.context.is_large
                        && transpose::applies(nest, id, body, choice.var) =>
                {
                    self.context.tuning.transposed_load
                        * choice.width.div_ceil(transpose::MARGIN as usize) as f64
                }
                (Expr::Load { .. }, Some(_))
                    if is_innermost
                        && self.context.is_large
                        && reshape::applies(nest, id, self.context) =>
                {
                    self.context.tuning.transposed_load
                }
                (Expr::Gather { offset, .. }, Some(choice))
                    if nest.free(*offset).contains(choice.var) =>
                {
                    self.context.tuning.scattered_lane * choice.width as f64
                }
                (Expr::Load { address, .. } | Expr::Gather { address, .. }, Some(choice)) => {
                    self.access(address, choice)
                }
                (Expr::Fold(_), Some(choice))
                    if is_innermost && self.context.is_large && self.prefers_along(id, choice) =>
                {
                    choice.width as f64 * self.inner_cost(id, None)
                }
                // It is the same whatever is chosen, and would drown the differences.
                (Expr::Tile(tile), _)
                    if matches!(tile.method, Method::Scan | Method::Product(_)) =>
                {
                    0.0
                }
                (Expr::Fold(_) | Expr::Tile(_), _) => self.inner_cost(id, choice),
                _ => instructions(nest, id),
            }
        };
        let computing: f64 =
            nest.surface(&body.roots).into_iter().map(|id| times(nest.free(id)) * each(id)).sum();
        let writing: f64 = body
            .written
            .iter()
            .map(|address| choice.map_or(1.0, |x| self.access(address, x)))
            .sum();
        let stepping = if body.is_fold { self.context.tuning.fold_step } else { 1.0 };
        self.context.tuning.loop_entry
            + computing
            + times(VarSet::of(&body.loops)) * (writing + stepping)
    }

    fn inner_cost(&self, owner: ExprId, across: Option<Choice>) -> f64 {
        if across.is_some() && self.nest.is_along(owner) {
            return f64::INFINITY;
        }
        if let Some(&cost) = self.known.borrow().get(&(owner, across)) {
            return cost;
        }
        let body = Body::of(self.nest, &[owner]);
        let cost =
            if across.is_some() { self.cost(&body, across, false) } else { self.best(&body).1 };
        self.known.borrow_mut().insert((owner, across), cost);
        cost
    }

    fn access(&self, address: &Index, Choice { var, width }: Choice) -> f64 {
        match self.nest.stride(address, var).map(|stride| stride.constant()) {
            Some(Some(stride)) if stride.abs() <= SHORT => (stride.abs() as f64).max(1.0),
            Some(_) => self.context.tuning.scattered_lane * width as f64,
            None => (self.context.tuning.scattered_lane + 2.0) * width as f64,
        }
    }
}
