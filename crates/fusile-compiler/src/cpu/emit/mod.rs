//! Writes a scheduled nest as kernel IR.
//!
//! Each expression is emitted once, just inside the last loop that it depends on. A value is a
//! vector exactly when it depends on the vector loop.

mod access;
mod fold;
mod index;
mod lanes;
mod loops;
mod notes;
mod overlap;
mod prefetch;
mod product;
mod records;
mod regions;
mod scan;
pub(super) mod shuffle;
mod sweep;
mod tile;
mod vector;

use super::Context;
use super::rider::Rider;

use crate::nest::{Buffer, Expr, ExprId, Nest, Span, Var, VarSet};
use crate::plan::Pass;
use crate::schedule::{Arguments, Arithmetic, Known};
use crate::size::Size;
use fusile_ir::DType;
use fusile_ir::kernel::{Builder, Op, Type, Value, Values};
use fusile_maths::Element;
use lanes::{Lanes, Share};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

struct Emitter<'a> {
    nest: &'a Nest<'a>,

    context: Context<'a>,
    code: &'a Builder,
    math: Arithmetic<'a>,
    arguments: Arguments<'a>,
    /// The variables of the open loops, outermost first. A vector loop's has its first lane's value.
    bindings: Vec<(Var, Value)>,
    lanes: Option<Lanes>,
    /// What the open loops' variables are known to be within.
    spans: Vec<Span>,
    known: Known<'a>,
    /// Loads of the fields of records, by what they read.
    records: Vec<(records::Record, Values)>,
    /// The components that have been worked out, by their number.
    components: Vec<(usize, Values)>,
    /// Where each array of each tile starts in scratch memory, in cache lines, by how many lanes
    /// have a copy of it.
    arrays: FxHashMap<(ExprId, usize, usize), Size>,
    scratch_lines: Size,
    /// The buffers that are written past the cache.
    streamed: Vec<Buffer>,
    /// Whether it stores into a buffer that it may also read.
    is_in_place: bool,
    /// Whether the factors of a matrix product are being copied.
    is_packing: bool,
    /// The loop over the rows of a sweep that prefetches, and how many it takes at a time.
    swept_rows: Option<(Var, i64)>,
    rider: Option<Rider<'a>>,
}

pub(super) fn emit(nest: &Nest, rider: Option<Rider>, context: Context) -> Pass {
    let code = Builder::default();
    let mut emitter = Emitter { rider, ..Emitter::new(nest, context, &code) };
    let (units, grain) = emitter.tasks();
    let streams = !emitter.streamed.is_empty();
    if streams {
        code.append(Op::Fence, &[]);
    }

    let sizes = nest.sizes;
    let scratch_bytes = sizes.polynomial(sizes.mul(emitter.scratch_lines, 64));
    let (slots, arguments) = emitter.arguments.finish();
    Pass {
        kernel: code.finish(slots),
        arguments,
        units: sizes.polynomial(units),
        grain,
        scratch_bytes,
        notes: notes::schedule_notes(nest, streams, rider.is_some()),
    }
}

impl<'a> Emitter<'a> {
    fn new(nest: &'a Nest<'a>, context: Context<'a>, code: &'a Builder) -> Emitter<'a> {
        Emitter {
            nest,
            context,
            code,
            math: Arithmetic { code, abilities: context.cpu.abilities() },
            arguments: Arguments::new(nest, code, context.is_large),
            bindings: Vec::new(),
            lanes: None,
            spans: Vec::new(),
            known: Known::new(nest),
            records: Vec::new(),
            components: Vec::new(),
            arrays: FxHashMap::default(),
            scratch_lines: Size::ZERO,
            is_packing: false,
            swept_rows: None,
            rider: None,
            is_in_place: (nest.stores.iter())
                .any(|x| matches!(x.buffer, Buffer::Node(_)) && !context.fresh.contains(&x.buffer)),
            streamed: access::worth_streaming(nest, context),
        }
    }

    /// Runs `write`, and then forgets whatever it emitted or bound.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let marks = [
            self.known.trail().len(),
            self.records.len(),
            self.bindings.len(),
            self.spans.len(),
            self.components.len(),
        ];
        let lanes = self.lanes;
        let result = write(self);
        self.known.truncate(marks[0]);
        self.records.truncate(marks[1]);
        self.bindings.truncate(marks[2]);
        self.spans.truncate(marks[3]);
        self.components.truncate(marks[4]);
        self.lanes = lanes;
        result
    }

    /// The vector loop, if `vars` has its variable.
    fn lanes_of(&self, vars: VarSet) -> Option<Lanes> {
        self.lanes.filter(|lanes| vars.contains(lanes.var))
    }

    /// The operands that `id` needs here, where a choice may already be settled.
    fn needs(&self, id: ExprId) -> SmallVec<[ExprId; 3]> {
        match &self.nest[id] {
            _ if self.known.has(id) => SmallVec::new(),
            Expr::Select(condition, arms) => match self.undecided(condition) {
                None => arms[1..].into(),
                Some(open) if open.is_empty() => arms[..1].into(),
                Some(_) => arms[..].into(),
            },
            other => other.operands(),
        }
    }

    /// Emits all that `roots` depend on and that the open loops determine.
    fn hoist(&mut self, roots: &[ExprId]) {
        let nest = self.nest;
        let bound: VarSet = self.bindings.iter().map(|binding| VarSet::of(&[binding.0])).collect();
        let is_ready = |id: ExprId| nest.free(id).is_within(bound);
        // A fold or tile that is ready hoists what it needs when it is emitted.
        let is_closed = |id: ExprId| is_ready(id) && !nest[id].loops().is_empty();
        let mut order =
            nest.walk(roots, |id| if is_closed(id) { SmallVec::new() } else { self.needs(id) });
        order.retain(|&id| is_ready(id));
        for (at, &id) in order.iter().enumerate() {
            match &nest[id] {
                _ if self.known.has(id) => {}
                Expr::Fold(_) => self.folds(id, &order[at..]),
                Expr::Tile(tile) => self.fill(id, tile),
                _ => {
                    let parts = self.compute(id).parts();
                    self.known.insert(id, parts);
                }
            }
        }
    }

    fn compute(&mut self, id: ExprId) -> Element<Value> {
        let (code, dtype) = (self.code, self.nest.dtype(id));
        match &self.nest[id] {
            Expr::Constant(value) => self.math.constant(*value),
            Expr::Scalar(number) => self.arguments.scalar(*number, dtype),
            Expr::Position(index) => {
                let offset = code.convert(dtype, self.arguments.size(index.offset));
                Element::Real(self.positions_from(offset, index))
            }
            Expr::Load { .. } => self.load(id),
            Expr::Gather { .. } => self.load_indexed(id),
            Expr::Apply(op, operands) => self.math.apply(
                *op,
                &operands.iter().map(|&x| self.known.element(x)).collect::<SmallVec<[_; 3]>>(),
            ),
            Expr::Select(condition, arms) => match self.needs(id)[..] {
                [only] => self.known.element(only),
                _ => {
                    let holds = self
                        .test(condition)
                        .unwrap_or_else(|| code.constant(Type::scalar(DType::Bool), 1));
                    self.math.select(
                        holds,
                        self.known.element(arms[0]),
                        self.known.element(arms[1]),
                    )
                }
            },
            &Expr::Field(owner, field) => self.known.field(owner, field),
            Expr::Fold(_) | Expr::Tile(_) => unreachable!("it has loops"),
            Expr::Scan(_) => unreachable!("its tile computes it"),
        }
    }
}
