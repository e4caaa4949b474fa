//! The points that one thread takes together.

use crate::nest::{ExprId, Var, VarSet};
use smallvec::SmallVec;

pub const WIDEST_ACCESS: usize = 16;

/// So many values of a loop's variable, a step apart.
#[derive(Clone, Copy)]
pub struct Repeat {
    pub var: Var,
    pub count: usize,
    pub step: usize,
}

/// How far one point lies from a thread's first, along each loop that has several.
pub type Shifts = SmallVec<[(Var, i64); 4]>;

/// The point that is `lane` along `var` from the first of a `pack`.
pub fn with(pack: &Shifts, var: Var, lane: i64) -> Shifts {
    pack.iter().copied().chain([(var, lane)]).collect()
}

/// How a loop is taken.
#[derive(Clone)]
pub struct Packing {
    pub var: Var,
    /// The elements in a pack, which may be 1.
    pub width: usize,
    pub repeats: Vec<Repeat>,
    /// What each point needs, outside any loops of its own.
    pub surface: Vec<ExprId>,
    /// Whether each point ends in the nest's stores. A pack's are aligned.
    pub stores: bool,
}

impl Packing {
    /// The first point of each pack, in order.
    pub fn packs(&self) -> Vec<Shifts> {
        self.repeats.iter().fold(vec![Shifts::new()], |outer, repeat| {
            let shifts = (0..repeat.count).map(|at| (repeat.var, (at * repeat.step) as i64));
            let each = |outer: &Shifts| -> Vec<Shifts> {
                shifts.clone().map(|x| outer.iter().copied().chain([x]).collect()).collect()
            };
            outer.iter().flat_map(each).collect()
        })
    }

    /// The repeats along `var`.
    pub fn count(&self, var: Var) -> usize {
        self.repeats.iter().find(|repeat| repeat.var == var).map_or(1, |repeat| repeat.count)
    }

    pub fn points(&self) -> usize {
        self.repeats.iter().map(|repeat| repeat.count).product::<usize>() * self.width
    }

    /// The loops along which its points differ.
    pub fn vars(&self) -> VarSet {
        self.repeats.iter().map(|x| x.var).chain([self.var]).map(|x| VarSet::of(&[x])).collect()
    }

    /// It with twice as many repeats like `limit`, unless that is more than the limit's count.
    pub fn doubled(&self, limit: Repeat) -> Option<Packing> {
        let (mut doubled, count) = (self.clone(), 2 * self.count(limit.var));
        doubled.repeats.retain(|repeat| repeat.var != limit.var);
        doubled.repeats.push(Repeat { count, ..limit });
        (count <= limit.count).then_some(doubled)
    }
}
