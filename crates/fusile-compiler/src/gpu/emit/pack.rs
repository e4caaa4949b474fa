//! Gives a thread a **pack** of neighbouring elements, so that it moves 16 bytes at a time.
//!
//! The arithmetic is written out for each element. Only the accesses are wide, and narrow elements
//! travel in words.

use super::{Emitter, Iteration};
use crate::nest::{Atom, Buffer, Expr, ExprId, Index, Source, Var};
use crate::schedule::weight;
use crate::size::Size;
use fusile_ir::kernel::{Access, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_ir::{DType, Kind};
use fusile_maths::parts;

const WIDEST_ACCESS: usize = 16;

/// How a loop is taken.
pub struct Packing {
    var: Var,
    /// The elements in a pack, which may be 1.
    pub width: usize,
    /// The loads that move a whole pack at once.
    loads: Vec<ExprId>,
    /// Whether the loop ends in the nest's stores, which do too.
    stores: bool,
    /// The size of its largest element.
    widest: usize,
}

impl Packing {
    pub fn loads(&self) -> &[ExprId] {
        &self.loads
    }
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
        self.noted(self.plan_packing(var, roots, stores, share))
    }

    /// The packs for the innermost loop of `fold`: those that a stored operand would get, whatever
    /// its `roots` load.
    pub(super) fn ordered_packing(
        &mut self,
        fold: ExprId,
        roots: &[ExprId],
        share: f64,
    ) -> Packing {
        let (nest, sizes, var) = (self.nest, self.nest.sizes, self.nest.innermost(fold));
        let order = nest.order(fold).expect("it has an order");
        let width =
            (WIDEST_ACCESS / nest.dtype(fold).size()).min(1 << (share.max(1.0) as usize).ilog2());
        let divides = |size| sizes.div_exact(size, (width as i64).into()).is_some();
        let is_one_row = nest[fold].loops().len() == 1
            && sizes.less(sizes.mul(order.results, order.len), sizes.mul(nest.extent(var), 2));
        let is_packed = order.is_along
            && order.across == Size::ONE
            && order.work(sizes) >= self.context.tuning.large
            && (is_one_row || divides(nest.extent(var)))
            && nest.window(var).is_none_or(|window| divides(window.len));
        let (width, mut loads) =
            if is_packed { (width, nest.surface(roots)) } else { (1, Vec::new()) };
        loads.retain(|&id| {
            nest.dtype(id).size() * width <= WIDEST_ACCESS && self.is_wide(id, var, width)
        });
        let widest = loads.iter().map(|&id| nest.dtype(id).size()).max().unwrap_or(0);
        self.noted(Packing { var, width, loads, stores: false, widest })
    }

    /// Whether `address` takes `width` aligned elements in a row, as `var` steps from a multiple of that.
    fn is_aligned(&self, address: &Index, var: Var, width: usize) -> bool {
        let divides = |size| self.nest.sizes.div_exact(size, (width as i64).into()).is_some();
        let mut others = address.terms.iter().filter(|term| term.0 != Atom::Var(var));
        self.nest.stride(address, var) == Some(Size::ONE)
            && divides(address.offset)
            && others.all(|term| divides(term.1))
    }

    /// Whether `id` is a load that can move a whole pack at once.
    fn is_wide(&self, id: ExprId, var: Var, width: usize) -> bool {
        matches!(&self.nest[id], Expr::Load { address, guard, .. } if guard.is_empty() && self.is_aligned(address, var, width))
    }

    fn noted(&mut self, packing: Packing) -> Packing {
        if packing.width > 1 && packing.widest > 0 {
            self.note(format!("{}-byte accesses", packing.width * packing.widest));
        }
        packing
    }

    /// What [`packing`](Self::packing) would give.
    pub(super) fn plan_packing(
        &self,
        var: Var,
        roots: &[ExprId],
        stores: bool,
        share: f64,
    ) -> Packing {
        let (nest, single) =
            (self.nest, Packing { var, width: 1, loads: Vec::new(), stores, widest: 0 });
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
        let most = (self.context.tuning.pack_instructions / weight(nest, &own))
            .min(share)
            .min(nest.trips(var))
            .max(1.0);
        let width = (WIDEST_ACCESS / widest).min(1 << (most as usize).ilog2());

        let divides = |size| nest.sizes.div_exact(size, (width as i64).into()).is_some();

        if width == 1
            || !stored.iter().all(|x| self.is_aligned(&x.address, var, width))
            || nest.window(var).is_some_and(|x| !divides(x.len))
        {
            return single;
        }
        // The other loads of a pack are no longer coalesced.
        let (wide, narrow): (Vec<ExprId>, Vec<ExprId>) =
            loads.into_iter().partition(|&id| self.is_wide(id, var, width));
        if wide.len() + stored.len() < 2 * narrow.len() {
            return single;
        }
        Packing { width, loads: wide, widest, ..single }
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

    pub(super) fn whole_pack(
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
            let (dtype, place) = (nest.dtype(store.value), (store.buffer, &store.address));
            let (access, _) = self.scoped(|emitter| {
                emitter.bindings.push((packing.var, first));
                emitter.words(place, dtype, packing.width)
            });
            self.write(access, &if dtype.size() >= 4 { values } else { self.in_words(&values) });
        }
        state
    }

    /// The parts of each of the pack's elements, in the order of memory.
    fn load_pack(&mut self, packing: &Packing, first: Value, id: ExprId) -> Vec<Value> {
        let (access, ty) = self.scoped(|emitter| {
            emitter.bindings.push((packing.var, first));
            emitter.run_of_words(id, packing.width)
        });
        let (words, dtype) = (self.read(access, ty.dtype, ty.lanes), self.nest.dtype(id));
        if dtype.size() >= 4 { words.into_vec() } else { self.fields(&words, dtype) }
    }

    /// The [words](Self::words) of `len` elements of the load `id`.
    pub(super) fn run_of_words(&mut self, id: ExprId, len: usize) -> (Access, Type) {
        let Expr::Load { source: Source::Buffer(buffer), address, .. } = &self.nest[id] else {
            unreachable!("it is a load")
        };
        self.words((*buffer, address), self.nest.dtype(id), len)
    }

    /// The access to `len` aligned elements from here on, and the words that they travel in.
    fn words(
        &mut self,
        (buffer, address): (Buffer, &Index),
        dtype: DType,
        len: usize,
    ) -> (Access, Type) {
        let place = self.arguments.place(buffer, dtype, address.offset);
        let element = self.position_from(self.constant(0), address);
        let (index, word) = if dtype.size() >= 4 {
            (self.code.mul(element, self.constant(parts(dtype))), dtype.real())
        } else {
            let word = word_for(dtype, len);
            (self.split(element, word.size() / dtype.size())[0], word)
        };
        (
            Access { place, index, mask: None },
            Type { dtype: word, lanes: len * dtype.size() / word.size() },
        )
    }

    /// The elements of `dtype` that unsigned `words` hold, the lowest first.
    pub(super) fn fields(&self, words: &[Value], dtype: DType) -> Vec<Value> {
        let (code, ty) = (self.code, self.code.type_of(words[0]));
        let shifts = (0..ty.dtype.bits())
            .step_by(dtype.bits() as usize)
            .map(|by| code.constant(ty, by.into()));
        let fields = |&all| {
            shifts.clone().map(move |by| code.with_bits(dtype, code.binary(Binary::Shr, all, by)))
        };
        words.iter().flat_map(fields).collect()
    }

    /// The unsigned words that hold these [`fields`](Self::fields).
    pub(super) fn in_words(&self, fields: &[Value]) -> Vec<Value> {
        let (code, dtype) = (self.code, self.code.type_of(fields[0]).dtype);
        let ty = Type::scalar(word_for(dtype, fields.len()));
        let joined = |fields: &[Value]| {
            (0..).zip(fields).fold(code.constant(ty, 0), |all, (at, &field)| {
                let field = code.convert(ty.dtype, code.unsigned_bits(field));
                let shift = code.constant(ty, at * u64::from(dtype.bits()));
                code.binary(Binary::Or, all, code.binary(Binary::Shl, field, shift))
            })
        };
        fields.chunks(ty.bytes() / dtype.size()).map(joined).collect()
    }
}

/// What `len` real elements of `dtype` travel in.
fn word_for(dtype: DType, len: usize) -> DType {
    DType::of(Kind::Unsigned, (len * dtype.size()).min(4).max(dtype.size()))
        .expect("a power of two")
}
