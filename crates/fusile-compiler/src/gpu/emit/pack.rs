//! Gives a thread a **pack** of neighbouring elements, so that it moves 16 bytes at a time.
//!
//! The arithmetic is written out for each element. Only the accesses are wide, and narrow elements
//! travel in words.

use super::{Emitter, Iteration};
use crate::maths::parts;
use crate::nest::{Atom, Buffer, Expr, ExprId, Index, Source, Var};
use crate::schedule::weight;
use crate::size::Size;
use fusile_ir::kernel::{Access, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_ir::{DType, Kind};

const WIDEST_ACCESS: usize = 16;

/// Past this many instructions in a pack, memory is not what the thread waits for.
const MOST_WEIGHT: f64 = 400.0;

/// How a loop is taken.
pub struct Packing {
    var: Var,
    /// The elements in a pack, which may be 1.
    pub width: usize,
    /// The loads that move a whole pack at once.
    loads: Vec<ExprId>,
    /// Whether the loop ends in the nest's stores, which do too.
    stores: bool,
}

impl<'a> Emitter<'a> {
    /// The packs for a loop over `var` that computes `roots`, and gives a thread `share` elements.
    pub(super) fn packing(
        &mut self,
        var: Var,
        roots: &[ExprId],
        stores: bool,
        share: f64,
    ) -> Packing {
        let (nest, single) = (self.nest, Packing { var, width: 1, loads: Vec::new(), stores });
        let mut own = nest.surface(roots);
        own.retain(|&id| nest.free(id).contains(var));
        if !self.is_large || own.iter().any(|&id| !nest[id].loops().is_empty()) {
            return single;
        }
        let mut loads = own.clone();
        loads.retain(|&id| matches!(nest[id], Expr::Load { .. } | Expr::Gather { .. }));
        let stored = if stores { &nest.stores[..] } else { &[] };
        let moved = loads.iter().copied().chain(stored.iter().map(|store| store.value));
        let widest = moved.map(|id| nest.dtype(id).size()).max().unwrap_or(WIDEST_ACCESS);
        let most = (MOST_WEIGHT / weight(nest, &own)).min(share).min(nest.trips(var)).max(1.0);
        let width = (WIDEST_ACCESS / widest).min(1 << (most as usize).ilog2());

        let divides = |size| nest.sizes.div_exact(size, (width as i64).into()).is_some();
        let is_aligned = |address: &Index| {
            let mut others = address.terms.iter().filter(|term| term.0 != Atom::Var(var));
            nest.stride(address, var) == Some(Size::ONE)
                && divides(address.offset)
                && others.all(|term| divides(term.1))
        };
        let is_wide = |&id: &ExprId| matches!(&nest[id], Expr::Load { address, guard, .. } if guard.is_empty() && is_aligned(address));
        if width == 1
            || !stored.iter().all(|x| is_aligned(&x.address))
            || nest.window(var).is_some_and(|x| !divides(x.len))
        {
            return single;
        }
        // The other loads of a pack are no longer coalesced.
        let (wide, narrow): (Vec<ExprId>, Vec<ExprId>) = loads.into_iter().partition(is_wide);
        if wide.len() + stored.len() < 2 * narrow.len() {
            return single;
        }
        self.note(format!("{}-byte accesses", width * widest));
        Packing { width, loads: wide, ..single }
    }

    /// Runs `iteration` for the pack that starts at `first`, or as much of it as lies before `end`.
    pub(super) fn pack(
        &mut self,
        packing: &Packing,
        [first, end]: [Value; 2],
        state: &[Value],
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let (code, nest, &Packing { var, width, .. }) = (self.code, self.nest, packing);
        let mut single = |emitter: &mut Self, at, state: &[Value]| {
            emitter.scoped(|emitter| {
                emitter.bindings.push((var, at));
                iteration(emitter, state)
            })
        };
        if width == 1 {
            return single(self, first, state);
        }
        if nest.sizes.div_exact(nest.extent(var), (width as i64).into()).is_some() {
            return self.whole_pack(packing, first, state, iteration);
        }
        let is_whole = code.compare(Comparison::Le, code.add(first, self.constant(width)), end);
        let ragged = [code.select(is_whole, end, first), end];
        let state = code.count(ragged, code.index(1), state, |at, state| single(self, at, state));
        self.when(is_whole, &state, |emitter| emitter.whole_pack(packing, first, &state, iteration))
    }

    fn whole_pack(
        &mut self,
        packing: &Packing,
        first: Value,
        state: &[Value],
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let (nest, mut state) = (self.nest, Values::from_slice(state));
        let loaded: Vec<Vec<Value>> =
            packing.loads.iter().map(|&id| self.load_pack(packing, first, id)).collect();
        self.withheld = packing.stores.then(|| vec![Vec::new(); nest.stores.len()]);
        for at in 0..packing.width {
            state = self.scoped(|emitter| {
                emitter.bindings.push((packing.var, emitter.code.add(first, emitter.constant(at))));
                for (&id, values) in packing.loads.iter().zip(&loaded) {
                    let parts = parts(nest.dtype(id));
                    emitter.known.insert(id, values[at * parts..][..parts].into());
                }
                iteration(emitter, &state)
            });
        }
        for (store, values) in nest.stores.iter().zip(self.withheld.take().unwrap_or_default()) {
            let dtype = nest.dtype(store.value);
            let (access, word) = self.words(packing, first, store.buffer, dtype, &store.address);
            let words =
                values.chunks(word.size() / dtype.real().size()).map(|x| self.joined(x, word));
            self.write(access, &words.collect::<Vec<_>>());
        }
        state
    }

    /// The parts of each of the pack's elements, in the order of memory.
    fn load_pack(&mut self, packing: &Packing, first: Value, id: ExprId) -> Vec<Value> {
        let (code, dtype) = (self.code, self.nest.dtype(id));
        let Expr::Load { source: Source::Buffer(buffer), address, .. } = &self.nest[id] else {
            unreachable!("it is a load")
        };
        let (access, word) = self.words(packing, first, *buffer, dtype, address);
        let words = self.read(access, word, packing.width * dtype.size() / word.size());
        if word == dtype.real() {
            return words.into_vec();
        }
        let shifts = (0..word.bits())
            .step_by(dtype.bits() as usize)
            .map(|by| code.constant(Type::scalar(word), by.into()));
        let fields = |all| {
            shifts.clone().map(move |by| code.with_bits(dtype, code.binary(Binary::Shr, all, by)))
        };
        words.into_iter().flat_map(fields).collect()
    }

    /// The access to a pack, and the dtype of the words that it travels in.
    fn words(
        &mut self,
        packing: &Packing,
        first: Value,
        buffer: Buffer,
        dtype: DType,
        address: &Index,
    ) -> (Access, DType) {
        let place = self.arguments.place(buffer, dtype, address.offset);
        let element = self.scoped(|emitter| {
            emitter.bindings.push((packing.var, first));
            emitter.position_from(emitter.constant(0), address)
        });
        let (index, word) = if dtype.size() >= 4 {
            (self.code.mul(element, self.constant(parts(dtype))), dtype.real())
        } else {
            let word = DType::of(Kind::Unsigned, (packing.width * dtype.size()).min(4))
                .expect("it is 2 or 4");
            (self.split(element, word.size() / dtype.size())[0], word)
        };
        (Access { place, index, mask: None }, word)
    }

    /// The word that holds `fields`, the first lowest.
    fn joined(&self, fields: &[Value], word: DType) -> Value {
        let (code, ty) = (self.code, Type::scalar(word));
        if code.type_of(fields[0]) == ty {
            return fields[0];
        }
        let bits = u64::from(code.type_of(fields[0]).dtype.bits());
        (0..).zip(fields).fold(code.constant(ty, 0), |all, (at, &field)| {
            let field = code.convert(word, code.unsigned_bits(field));
            code.binary(
                Binary::Or,
                all,
                code.binary(Binary::Shl, field, code.constant(ty, at * bits)),
            )
        })
    }
}
