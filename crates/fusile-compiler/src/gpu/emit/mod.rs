//! Writes one thread's part in a nest as kernel IR.
//!
//! As on the CPU, each expression is emitted once, just inside the last loop that it depends on.
//!
//! A thread's vectors only move data, or are a lane's part of a fragment. What a target's arithmetic
//! lacks is made up once, in the [maths](crate::maths), and not here.

mod access;
mod chain;
mod cursor;
mod elementwise;
mod factor;
mod fold;
mod footprint;
mod fourier;
mod fragments;
mod index;
mod ledger;
mod matrix;
mod pack;
mod packing;
mod points;
mod product;
mod rows;
mod scan;
mod tile;
mod transpose;

pub use chain::Chain;
pub use fourier::butterflies;
pub use product::DEPTH;
pub use tile::tile_bytes;

use super::{Context, teams};
use crate::nest::{Expr, ExprId, Nest, Var, VarSet};
use crate::plan::Pass;
use crate::schedule::products::Products;
use crate::schedule::{Arguments, Arithmetic, Known, scans};
use crate::size::Size;
use fusile_ir::DType;
use fusile_ir::kernel::{Builder, Place, Value, Values};
use fusile_maths::Element;
use rows::Team;
use smallvec::SmallVec;

/// Emits one iteration, given the loop's state, and returns the next state.
type Iteration<'b, 'a> = dyn FnMut(&mut Emitter<'a>, &[Value]) -> Values + 'b;

struct Emitter<'a> {
    nest: &'a Nest<'a>,
    context: Context<'a>,
    is_large: bool,
    code: &'a Builder,
    math: Arithmetic<'a>,
    arguments: Arguments<'a>,
    /// The variables that have values here.
    bindings: Vec<(Var, Value)>,
    /// The threads that are all here together, and so can share a fold.
    team: Team,
    known: Known<'a>,
    /// The components that have been worked out, by their number.
    components: Vec<(usize, Vec<Value>)>,
    /// Inside a [pack], the parts that each store has been given so far.
    withheld: Option<Vec<Vec<Value>>>,
    /// The arrays through which subgroups merge a state, by the position and dtype of its part.
    merge_arrays: Vec<((usize, DType), Place)>,
    /// The tiles that have been filled.
    rows: Vec<(ExprId, tile::Row)>,
    notes: Vec<String>,
}

pub fn emit(nest: &Nest, context: Context) -> Pass {
    emit_by(nest, context, None, |emitter| emitter.entry())
}

/// The pass that `entry` writes, in which an index may also reach `bound`.
fn emit_by(
    nest: &Nest,
    context: Context,
    bound: Option<Size>,
    entry: impl FnOnce(&mut Emitter) -> Size,
) -> Pass {
    let index =
        context.index_dtype(nest.sizes, index::bounds(nest, context).into_iter().chain(bound));
    let (code, is_large) =
        (Builder::for_workgroup(context.gpu.threads, index), context.is_large(nest));
    let mut emitter = Emitter {
        nest,
        context,
        is_large,
        code: &code,
        math: Arithmetic { code: &code, abilities: context.gpu.abilities },
        arguments: Arguments::new(nest, &code, is_large),
        bindings: Vec::new(),
        team: Team::alone(&code),
        known: Known::new(nest),
        components: Vec::new(),
        withheld: None,
        merge_arrays: Vec::new(),
        rows: Vec::new(),
        notes: Vec::new(),
    };
    let groups = entry(&mut emitter);
    emitter.note(format!("{}-bit indices", index.bits()));
    let (slots, arguments) = emitter.arguments.finish();
    Pass {
        notes: emitter.notes.join(", "),
        kernel: code.finish(slots),
        arguments,
        units: nest.sizes.polynomial(groups),
        grain: 1,
        scratch_bytes: nest.sizes.polynomial(Size::ZERO),
    }
}

impl Emitter<'_> {
    /// Emits the kernel, and returns how many workgroups it needs.
    fn entry(&mut self) -> Size {
        let (nest, context) = (self.nest, self.context);
        if let Some(products) = Products::of(nest) {
            return match self.on_cores(&products) {
                Some(plan) => self.multiply_on_cores(&plan),
                None => self.multiply(&product::Tiling::of(nest, products, context)),
            };
        }
        if let Some((var, ids)) = scans::scans(nest) {
            return self.scan(var, &ids, teams::for_scans(nest, var, &ids, context));
        }
        if let Some((depth, size)) = fourier::lines(nest, context) {
            return self.fused_rows(depth, size);
        }
        if let Some((fast, loads)) = transpose::worth_staging(nest, context) {
            return self.transpose(fast, &loads);
        }
        let depth = teams::row_depth(nest);
        match teams::for_rows(nest, depth, context) {
            1 if depth == nest.loops.len() => self.elementwise(),
            size => self.fused_rows(depth, size),
        }
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Runs `write` for each thread on its own, and then forgets whatever it emitted or bound.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let marks = [self.known.trail().len(), self.bindings.len(), self.components.len()];
        let team = std::mem::replace(&mut self.team, Team::alone(self.code));
        let result = write(self);
        self.known.truncate(marks[0]);
        self.bindings.truncate(marks[1]);
        self.components.truncate(marks[2]);
        self.team = team;
        result
    }

    /// `if condition { write() } else { otherwise }`.
    fn when(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        write: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let code = self.code;
        code.when(condition, false, otherwise, || self.scoped(write))
    }

    fn only_if(&mut self, condition: Value, write: impl FnOnce(&mut Self)) {
        let code = self.code;
        code.only_if(condition, || self.scoped(write));
    }

    /// Emits all that `roots` depend on and that the bound variables determine.
    fn hoist(&mut self, roots: &[ExprId]) {
        let nest = self.nest;
        let bound: VarSet = self.bindings.iter().map(|binding| VarSet::of(&[binding.0])).collect();
        let is_ready = |id: ExprId| nest.free(id).is_within(bound);
        // A fold that is ready hoists what it needs when it is emitted.
        let is_closed =
            |id: ExprId| self.known.has(id) || is_ready(id) && !nest[id].loops().is_empty();
        let mut order = nest
            .walk(roots, |id| if is_closed(id) { SmallVec::new() } else { nest[id].operands() });
        order.retain(|&id| is_ready(id));
        for (at, &id) in order.iter().enumerate() {
            match nest[id] {
                _ if self.known.has(id) => {}
                Expr::Fold(_) => self.folds(id, &order[at..]),
                Expr::Tile(_) => self.tile(id),
                _ => {
                    let parts = self.compute(id).parts();
                    self.known.insert(id, parts);
                }
            }
        }
    }

    /// The parts of `id`, for which enough variables are bound.
    fn evaluate(&mut self, id: ExprId) -> Values {
        self.hoist(&[id]);
        self.known.element(id).parts()
    }

    fn compute(&mut self, id: ExprId) -> Element<Value> {
        let (math, dtype) = (self.math, self.nest.dtype(id));
        match &self.nest[id] {
            Expr::Constant(value) => math.constant(*value),
            Expr::Scalar(number) => self.arguments.scalar(*number, dtype),
            Expr::Position(index) => {
                Element::Real(self.code.convert(DType::Int64, self.position(index)))
            }
            Expr::Load { .. } | Expr::Gather { .. } => self.load(id),
            Expr::Apply(op, operands) => math
                .apply(*op, &operands.iter().map(|&x| self.known.element(x)).collect::<Vec<_>>()),
            Expr::Select(condition, [inside, outside]) => {
                let holds = self.test(condition).expect("a choice has a condition");
                math.select(holds, self.known.element(*inside), self.known.element(*outside))
            }
            &Expr::Field(owner, field) => self.known.field(owner, field),
            Expr::Fold(_) | Expr::Scan(_) | Expr::Tile(_) => unreachable!("its loop computes it"),
        }
    }
}
