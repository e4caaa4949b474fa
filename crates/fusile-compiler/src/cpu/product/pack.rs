//! Copies a product's factors to where the micro-kernel reads them in sequence.
//!
//! A task packs blocks into its own scratch memory. Such a block is an ordinary tile, so any view,
//! cast or conjugate is applied on the way in. It keeps its rows whole, an odd number of cache lines
//! apart, which spreads a column of it over all the cache's sets.
//!
//! A right factor that many tasks would each pack is instead packed once, by a pass of its own, into
//! **panels**: strips as wide as a patch, each of which lies in one piece.

use super::{CACHE_LINE, Side};
use crate::cpu::Context;

use crate::cpu::transpose::MARGIN;
use crate::nest::{
    Buffer, Expr, ExprId, Index, Method, Nest, Source, Store, Substitution, Tile, Var,
};
use crate::schedule::fast_var;
use crate::size::Size;
use fusile_ir::Elementwise;

/// The most lanes that a mask can count.
const MOST_LANES: usize = 64;

/// A nest that is being given tiles.
pub struct Packer<'n, 'a> {
    pub nest: &'n mut Nest<'a>,

    pub context: Context<'n>,
}

impl<'a> Packer<'_, 'a> {
    /// A read of a tile that holds `factor`. With `in_planes`, complex numbers' parts are kept apart.
    pub fn pack(&mut self, factor: ExprId, sides: [Side; 2], in_planes: bool) -> ExprId {
        let dtype = self.nest.dtype(factor);
        let in_planes = in_planes && dtype.is_complex();
        if self.is_transposed(factor, sides) && !in_planes {
            return self.transposed(factor, sides);
        }
        let (own, change) = self.copied(sides);
        let value = self.nest.rewrite(&[factor], &change)[0];
        let mut change = Substitution::default();
        for load in self.nest.surface(&[value]) {
            if self.is_transposed(load, own) {
                change.exprs.insert(load, self.transposed(load, own));
            }
        }
        let value = self.nest.rewrite(&[value], &change)[0];
        let values = if in_planes { self.planes(value) } else { vec![value] };
        let width = 2 * self.context.cpu.vector_bytes / dtype.real().size();
        self.nest.set_lanes(own[1].var, width.min(MOST_LANES));
        self.tile(values, &own, sides, Method::Pack)
    }

    /// Returns the pass that packs all of `factor` into panels of `width` columns, and a read of
    /// them. It varies along `inner`, along `column` within `panel`, and from matrix to matrix.
    pub fn share(
        &mut self,
        factor: ExprId,
        [inner, column, panel]: [Var; 3],
        width: i64,
        partials: &mut Vec<Size>,
    ) -> (Nest<'a>, ExprId) {
        let (sizes, dtype, mut nest) =
            (self.nest.sizes, self.nest.dtype(factor), self.nest.clone());
        nest.triangle = None;
        nest.loops.retain(|var| self.nest.free(factor).contains(*var));
        let stack = nest.loops.clone();
        // The spare row keeps panels of round sizes from falling in the same cache sets.
        let rows = sizes.add(nest.extent(inner), 1);
        let shape: Vec<Size> = stack
            .iter()
            .chain([&panel])
            .map(|&var| nest.extent(var))
            .chain([rows, width.into()])
            .collect();
        let address = |nest: &Nest, [inner, column, panel]: [Index; 3]| {
            let lane = nest.add_scaled(column, &panel, -width);
            let index: Vec<Index> =
                stack.iter().map(|&var| var.into()).chain([panel, inner, lane]).collect();
            nest.flatten(&index, &shape)
        };

        // A task packs a block as usual, and deals it out to the panels.
        let [k, j] = [inner, column].map(|var| nest.new_var(nest.extent(var), None));
        let mut change = Substitution::of(inner, k, &[]);
        change.vars.extend(Substitution::of(column, j, &[]).vars);
        let value = nest.rewrite(&[factor], &change)[0];
        let turns = nest.surface(&[value]).into_iter().any(|x| fast_var(&nest, x, j).is_some());
        // It is long in the direction that is contiguous in memory.
        let lens = if turns { [16 * MARGIN, 2 * width] } else { [MARGIN, 32 * width] };
        let sides = [Side { var: k, most: lens[0] }, Side { var: j, most: lens[1] }];
        let blocks = sides.map(|side| nest.strip_mine(side.var, side.most.into()));
        let mut packer = Packer { nest: &mut nest, context: self.context };
        let value = packer.pack(value, sides, true);
        let planes = packer.planes(value);

        let (strip, lane) = (nest.strip_mine(j, width.into()), nest.new_var(width.into(), None));
        let at = nest.add_scaled(lane.into(), &strip.into(), width);
        let planes = nest.rewrite(&planes, &Substitution::of(j, at.clone(), &[]));
        let (is_inside, zero) =
            (nest.condition([nest.below(&at, nest.extent(j))]), nest.zero(dtype.real()));
        let written = address(&nest, [k.into(), at, strip.into()]);
        let read = address(self.nest, [inner, column, panel].map(Index::from));
        nest.loops.extend(
            if turns { [blocks[1], blocks[0]] } else { blocks }.into_iter().chain([strip, k, lane]),
        );
        nest.set_lanes(lane, (width as usize).min(MOST_LANES));
        nest.stores.clear();
        let pass_on = |plane: ExprId| {
            let buffer = Buffer::Partial(partials.len());
            partials
                .push(sizes.mul(sizes.product(shape.iter().copied()), dtype.real().size() as i64));
            let value = nest.choose(is_inside.clone(), [plane, zero]);
            nest.stores.push(Store { buffer, address: written.clone(), value });
            self.nest.load(Source::Buffer(buffer), read.clone(), Some(Vec::new()), dtype.real())
        };
        let planes: Vec<ExprId> = planes.into_iter().map(pass_on).collect();
        (nest, self.joined(&planes))
    }

    fn is_transposed(&self, load: ExprId, [slow, fast]: [Side; 2]) -> bool {
        fast_var(self.nest, load, fast.var) == Some(slow.var)
    }

    fn transposed(&mut self, load: ExprId, sides: [Side; 2]) -> ExprId {
        let (own, change) = self.copied(sides);
        let values = self.nest.rewrite(&[load], &change);
        self.tile(values, &own, sides, Method::Transpose)
    }

    /// The same sides with variables of their own, and the change to those.
    pub fn copied<const N: usize>(&mut self, sides: [Side; N]) -> ([Side; N], Substitution) {
        let (copies, change) = self.nest.copy_loops(&sides.map(|side| side.var));
        (std::array::from_fn(|k| Side { var: copies[k], ..sides[k] }), change)
    }

    /// The real numbers that make up `value`.
    pub fn planes(&mut self, value: ExprId) -> Vec<ExprId> {
        if !self.nest.dtype(value).is_complex() {
            return vec![value];
        }
        [Elementwise::Real, Elementwise::Imag].map(|part| self.nest.apply(part, &[value])).into()
    }

    fn joined(&mut self, planes: &[ExprId]) -> ExprId {
        if let [only] = *planes { only } else { self.nest.apply(Elementwise::Complex, planes) }
    }

    /// Puts `values`, one or the two planes of one, in a tile whose rows and columns are the first
    /// two of `own`, and reads it at `reader`.
    pub fn tile(
        &mut self,
        values: Vec<ExprId>,
        own: &[Side],
        reader: [Side; 2],
        method: Method,
    ) -> ExprId {
        let nest = &mut *self.nest;
        let (dtype, count) = (nest.dtype(values[0]), values.len());
        let margin = if method == Method::Transpose { MARGIN } else { 0 };
        let per_line = CACHE_LINE / dtype.size() as i64;
        let pitch = (((own[1].most + margin + per_line - 1) / per_line) | 1) * per_line;
        let [address, read] = [[own[0], own[1]], reader].map(|sides| {
            let [row, column] =
                sides.map(|x| nest.add_scaled(x.var.into(), &nest.window_start(x.var), -1));
            nest.add_scaled(nest.shifted(&column, margin * (pitch + 1)), &row, pitch)
        });
        let (vars, len) =
            (own.iter().map(|side| side.var).collect(), (own[0].most + 2 * margin) * pitch);
        let tile =
            nest.add(Expr::Tile(Tile { vars, values, address, len: len.into(), method }), dtype);
        let plane =
            |number| nest.load(Source::Tile(tile, number), read.clone(), Some(Vec::new()), dtype);
        let planes: Vec<ExprId> = (0..count).map(plane).collect();
        self.joined(&planes)
    }
}
