//! The middle way between inlining and storing: computing a node a piece at a time, into scratch
//! memory that stays in cache while one kernel reads it several times.
//!
//! A **row** tile holds everything that shares the indices of some outer loops, as softmax's
//! exponentials do. A **band** tile holds a few rows of the outermost loop and a margin on each
//! side, for a stencil of a stencil; the margins are computed twice.

use super::uses::{Recipe, Use, UseId};
use super::{Effect, Fuser};
use crate::nest::{Atom, Index, SHORT, Var, VarSet, Vars, Window};
use crate::size::Size;
use crate::tuning::TileTuning;
use fusile_ir::graph::{NodeId, Op};

pub struct TileShape {
    /// The extra evaluations of each element.
    pub repeats: f64,
    kind: Kind,
}

impl TileShape {
    /// The tile that the loops of `scope` select by its `fixed` axes, each element of which is computed once.
    pub fn of_row(scope: Vars, fixed: Vec<bool>) -> TileShape {
        TileShape { repeats: 0.0, kind: Kind::Row { scope, rows: f64::INFINITY, fixed } }
    }

    /// How many times a row tile is filled, if it computes each element once.
    pub fn rows(&self) -> Option<f64> {
        let Kind::Row { rows, .. } = self.kind else { return None };
        (self.repeats < 1.0).then_some(rows)
    }

    /// Whether it holds one line along `axis` of an array of `shape`, and computes each line once.
    pub fn is_line(&self, axis: usize, shape: &[Size]) -> bool {
        let Kind::Row { fixed, .. } = &self.kind else { return false };
        let is_free = |k: usize| !fixed[k] && shape[k] != Size::ONE;
        self.repeats < 1.0 && (0..shape.len()).all(|k| is_free(k) == (k == axis))
    }
}

enum Kind {
    /// The loops that select the row, their trips together, and the axes that they fix.
    Row {
        scope: Vars,
        rows: f64,
        fixed: Vec<bool>,
    },
    Band {
        axis: usize,
        rows: i64,
        reach: [i64; 2],
    },
}

/// A tile that fusion has decided on.
pub struct Tiling {
    pub definition: UseId,
    pub vars: Vars,
    /// The stride of each of the node's axes in the tile, or 0 for a fixed one.
    pub strides: Vec<Size>,
    /// The address of the node's element whose indices are all 0.
    pub origin: Index,
    pub len: Size,
}

impl Fuser<'_, '_> {
    /// The tile that would serve all of `uses`, if there is one.
    pub(super) fn tile_shape(&self, node: NodeId, uses: &[&Use]) -> Option<TileShape> {
        let tiles = self.tuning.tiles.as_ref()?;
        if uses.iter().any(|this| this.kernel != uses[0].kernel || !this.guard.is_empty())
            || self.drafts[uses[0].kernel].cuts_rows()
        {
            return None;
        }
        let depths = (1..=uses[0].scope.len()).rev();
        depths
            .filter_map(|depth| self.row(node, uses, &uses[0].scope[..depth], tiles))
            .next()
            .or_else(|| self.band(node, uses, tiles))
    }

    fn row(
        &self,
        node: NodeId,
        uses: &[&Use],
        scope: &[Var],
        tiles: &TileTuning,
    ) -> Option<TileShape> {
        let (nest, outer, first) = (self.nest(uses[0].kernel), VarSet::of(scope), &uses[0].index);
        let used: VarSet = first.iter().map(|index| nest.vars_of(index)).collect();
        let fixed: Vec<bool> = first.iter().map(|index| nest.vars_of(index).meets(outer)).collect();
        let agrees = |this: &&Use| {
            let axis_agrees = |axis: usize| match nest.vars_of(&this.index[axis]) {
                vars if fixed[axis] => this.index[axis] == first[axis] && vars.is_within(outer),
                vars => !vars.meets(outer),
            };
            this.scope.starts_with(scope) && (0..first.len()).all(axis_agrees)
        };
        let free = self.shape(node).iter().zip(&fixed).filter(|(_, fixed)| !**fixed);
        let exact_len = self.sizes.product(free.clone().map(|(&extent, _)| extent));
        let len: f64 = free.map(|(&extent, _)| self.sizes.estimate(extent)).product();
        let volume = |vars: &[Var]| {
            vars.iter().map(|&var| self.sizes.estimate(nest.extent(var))).product::<f64>()
        };
        // It is hoisted out of the loops that it does not depend on, which threads then cannot share.
        let hoisted = &scope[..scope.iter().rposition(|&var| used.contains(var))? + 1];
        let scope = if volume(hoisted) >= self.tuning.parallel_rows { hoisted } else { scope };
        let rows = volume(scope);
        // A short row is written out instead, but a fold in it would still lie inside the loops between.
        let is_fold = matches!(self.graph[node].op, Op::Reduce(..)) && !self.is_unrolled(node);
        let least = if is_fold { 1 } else { SHORT };
        let fits = self.sizes.less(least.into(), exact_len) && len <= tiles.row_elements;
        (fits && fixed.contains(&true) && uses.iter().all(agrees)).then(|| TileShape {
            repeats: (rows * len / self.survey.volumes[node.index()] - 1.0).max(0.0),
            kind: Kind::Row { scope: scope.into(), rows, fixed },
        })
    }

    fn band(&self, node: NodeId, uses: &[&Use], tiles: &TileTuning) -> Option<TileShape> {
        let draft = &self.drafts[uses[0].kernel];
        let nest = &draft.fused.nest;
        let sweeping = if draft.bands.is_empty() { nest.loops.get(..1)? } else { &draft.bands };
        let axis =
            self.survey.orders[node.index()].iter().find(|&k| self.shape(node)[k] != Size::ONE)?;
        let mut reach = [i64::MAX, i64::MIN];
        for this in uses {
            let [(Atom::Var(var), Size::ONE)] = this.index[axis].terms[..] else { return None };
            let sweeps = |k: usize| nest.vars_of(&this.index[k]).meets(VarSet::of(sweeping));
            if this.scope.first() != Some(&var)
                || (0..this.index.len()).any(|k| sweeps(k) != (k == axis))
            {
                return None;
            }
            let shift = this.index[axis].offset.constant()?;
            let around = nest.window(var).map_or([0, 0], |window| window.reach);
            reach = [reach[0].min(around[0] + shift), reach[1].max(around[1] + shift)];
        }
        let (volume, height) =
            (self.survey.volumes[node.index()], self.sizes.estimate(self.shape(node)[axis]));
        let (margin, row_len) = (reach[1] - reach[0], volume / height);
        let rows = match nest.window(sweeping[0]) {
            Some(window) => window.len.constant()?,
            None => {
                let usual = (tiles.band_elements / row_len).min(tiles.band_rows) as i64;
                usual.max(tiles.band_to_margin * margin.max(1))
            }
        };
        let kernel_height = self.sizes.estimate(nest.extent(sweeping[0]));
        // A farther cache is worth using only in place of memory.
        let room = if volume >= self.tuning.uncached_elements {
            tiles.outer_elements
        } else {
            tiles.band_elements
        };
        let fits = row_len * rows as f64 <= room
            && rows >= tiles.band_to_margin * margin.max(1)
            && kernel_height >= tiles.least_bands * rows as f64;
        // A kernel that writes in place cannot have other tasks reading the margins.
        let is_allowed = draft.fused.effect == Effect::Fills
            && draft.order.is_none()
            // With so few rows, a fold may have to be cut into blocks.
            && (draft.fold_loops.is_empty() || kernel_height >= self.tuning.parallel_rows)
            && draft.bands.len() <= tiles.band_tiles;
        let repeats = margin as f64 / rows as f64;
        (fits && is_allowed)
            .then_some(TileShape { repeats, kind: Kind::Band { axis, rows, reach } })
    }

    /// Has these uses of `node` read it from a new tile.
    pub(super) fn tile(&mut self, node: NodeId, shape: TileShape, readers: &[UseId]) {
        let first = self.uses[readers[0].0].clone();
        let (sizes, extents) = (self.sizes, self.shape(node));
        let (mut scope, fixed, band) = match shape.kind {
            Kind::Row { scope, fixed, .. } => (scope, fixed, None),
            Kind::Band { axis, rows, reach } => {
                let window =
                    Window { block: self.band_block(first.kernel, rows), len: rows.into(), reach };
                (Vars::new(), vec![false; extents.len()], Some((axis, window)))
            }
        };

        let draft = &mut self.drafts[first.kernel];
        let nest = &mut draft.fused.nest;
        let (mut index, mut vars) = (first.index.clone(), Vars::new());
        let (mut strides, mut len, mut origin) =
            (vec![Size::ZERO; extents.len()], Size::ONE, Index::fixed(0));
        let order = self.survey.orders[node.index()].iter().rev();
        for axis in order.filter(|&axis| !fixed[axis] && extents[axis] != Size::ONE) {
            let window = band.filter(|band| band.0 == axis).map(|band| band.1);
            let var = nest.new_var(extents[axis], window);
            (index[axis], strides[axis]) = (var.into(), len);
            vars.insert(0, var);
            let mut held = extents[axis];
            if let Some(Window { len: rows, reach, .. }) = window {
                origin = nest.add_scaled(origin, &nest.window_start(var), sizes.mul(len, -1));
                held = sizes.add(rows, reach[1] - reach[0]);
                draft.bands.push(var);
            }
            len = sizes.mul(len, held);
        }
        scope.extend_from_slice(&vars);

        let conditional = band.is_none() && readers.iter().any(|id| self.uses[id.0].conditional);
        let definition = self
            .demand(Use { conditional, ..Use::unconditional(node, first.kernel, index, scope) });
        self.expand(definition);
        readers.iter().for_each(|id| self.uses[id.0].recipe = Recipe::ReadTile(self.tiles.len()));
        self.tiles.push(Tiling { definition, vars, strides, origin, len });
    }

    /// The loop over `kernel`'s bands, which is made around its outermost loop on first need.
    fn band_block(&mut self, kernel: usize, rows: i64) -> Var {
        let draft = &mut self.drafts[kernel];
        let nest = &mut draft.fused.nest;
        if draft.bands.is_empty() {
            let outermost = nest.loops[0];
            let block = nest.strip_mine(outermost, rows.into());
            nest.loops.insert(0, block);
            draft.bands.push(outermost);
        }
        nest.loops[0]
    }
}
