//! Writes out the points that a thread [takes together](super::packing).
//!
//! All their loads come first and all their stores last, with the arithmetic of each point between. Only
//! the accesses are wide, and narrow elements travel in words.

use super::footprint::{Fetch, Footprint};
use super::points::{Packing, Repeat, Shifts, with};
use super::{Emitter, Iteration};
use crate::nest::{Buffer, Expr, ExprId, Index, Source, Var};
use fusile_ir::kernel::{Access, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::{DType, Kind};
use fusile_maths::parts;

/// The value before which the loop over a variable ends.
pub type End<'e> = &'e dyn Fn(Var) -> Value;

impl<'a> Emitter<'a> {
    /// Runs `iteration` for the points of `packing` from the present one on, as far as they lie before the `end`.
    pub(super) fn pack(
        &mut self,
        packing: &Packing,
        end: End,
        state: &[Value],
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let (code, nest, &Packing { var, width, .. }) = (self.code, self.nest, packing);
        let lanes = Repeat { var, count: width, step: 1 };
        let is_ragged = width > 1 && !nest.sizes.divides(width, nest.extent(var));
        let stays_inside = |&Repeat { var: own, count, step }: &Repeat| {
            let len = (count - 1) * step + if own == var { width.min(step) } else { 1 };
            code.compare(Comparison::Le, code.add(self.binding(own), self.constant(len)), end(own))
        };
        let limits = packing.repeats.iter().chain(is_ragged.then_some(&lanes));
        let Some(is_whole) = limits.map(stays_inside).reduce(|a, b| self.both(a, b)) else {
            return self.whole_pack(packing, state, iteration);
        };

        let (loops, smaller) = match &packing.repeats[..] {
            [] => (&[lanes][..], Packing { width: 1, ..packing.clone() }),
            repeats => (repeats, Packing { repeats: Vec::new(), ..packing.clone() }),
        };
        let state = self.when(code.unary(Unary::Not, is_whole), state, |emitter| {
            emitter.one_by_one(loops, end, state, &mut |x, state| {
                x.pack(&smaller, end, state, iteration)
            })
        });
        self.when(is_whole, &state, |emitter| emitter.whole_pack(packing, &state, iteration))
    }

    /// Runs `iteration` in loops over those of the `repeats` that lie before the `end`.
    fn one_by_one(
        &mut self,
        repeats: &[Repeat],
        end: End,
        state: &[Value],
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        let Some((&Repeat { var, count, step }, inner)) = repeats.split_first() else {
            return iteration(self, state);
        };
        let (code, first) = (self.code, self.binding(var));
        let last = code.binary(Binary::Min, code.add(first, self.constant(count * step)), end(var));
        code.count([first, last], self.constant(step), state, |at, state| {
            self.scoped(|emitter| {
                emitter.bindings.push((var, at));
                emitter.one_by_one(inner, end, state, iteration)
            })
        })
    }

    /// Runs `iteration` for all the points of `packing`, of which the present one is the first.
    pub(super) fn whole_pack(
        &mut self,
        packing: &Packing,
        state: &[Value],
        iteration: &mut Iteration<'_, 'a>,
    ) -> Values {
        if packing.points() == 1 {
            return self.scoped(|emitter| iteration(emitter, state));
        }
        let (nest, mut state) = (self.nest, Values::from_slice(state));
        let Footprint { fetches, reads, .. } = Footprint::of(nest, packing);
        let words: Vec<Values> = fetches.iter().map(|x| self.fetch_run(x, packing.var)).collect();
        let unpack = |(fetch, words): (&Fetch, Values)| match nest.dtype(fetch.id) {
            dtype if fetch.len > 1 && dtype.size() < 4 => self.fields(&words, dtype),
            _ => words.into_vec(),
        };
        let fetched: Vec<Vec<Value>> = fetches.iter().zip(words).map(unpack).collect();
        self.note_accesses(packing, &fetches);

        let (packs, mut stored) = (packing.packs(), Vec::new());
        for (pack, reads) in packs.iter().zip(reads.chunks(packing.width)) {
            self.withheld = packing.stores.then(|| vec![Vec::new(); nest.stores.len()]);
            for (lane, reads) in (0..).zip(reads) {
                state = self.at_point(&with(pack, packing.var, lane), |emitter| {
                    for &(id, [fetch, at]) in reads {
                        let parts = parts(nest.dtype(id));
                        emitter.known.insert(id, fetched[fetch][at * parts..][..parts].into());
                    }
                    iteration(emitter, &state)
                });
            }
            stored.push(self.withheld.take().unwrap_or_default());
        }
        for (pack, values) in packs.iter().zip(stored) {
            for (store, values) in nest.stores.iter().zip(values) {
                let (dtype, pack) = (nest.dtype(store.value), with(pack, packing.var, 0));
                let access =
                    self.near(&store.address, &pack, |emitter, skip| match packing.width {
                        1 => emitter.access(store.buffer, dtype, &store.address, skip),
                        len => emitter.words((store.buffer, &store.address), skip, dtype, len).0,
                    });
                let is_narrow = packing.width > 1 && dtype.size() < 4;
                self.write(access, &if is_narrow { self.in_words(&values) } else { values });
            }
        }
        state
    }

    fn note_accesses(&mut self, packing: &Packing, fetches: &[Fetch]) {
        let loaded = fetches.iter().filter(|fetch| fetch.len > 1).map(|fetch| fetch.id);
        let stored = self.nest.stores.iter().map(|store| store.value);
        let moved = loaded.chain(stored.filter(|_| packing.stores && packing.width > 1));
        if let Some(widest) = moved.map(|id| self.nest.dtype(id).size()).max() {
            self.note(format!("{}-byte accesses", packing.width * widest));
        }
        if !packing.repeats.is_empty() {
            self.note(format!("{} points at a time", packing.points()));
        }
    }

    /// Runs `write` at the point that has these `shifts` from the present one.
    fn at_point<T>(&mut self, shifts: &Shifts, write: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|emitter| {
            for &(var, by) in shifts {
                let moved = emitter.code.add(emitter.binding(var), emitter.code.index(by));
                emitter.bindings.push((var, moved));
            }
            write(emitter)
        })
    }

    /// Has `access` reach `address` at the point with these `shifts`, as so many elements after where it is
    /// at some point. Where it can, that is the present point, so that all share the work of finding it.
    fn near<T>(
        &mut self,
        address: &Index,
        shifts: &Shifts,
        access: impl FnOnce(&mut Self, Value) -> T,
    ) -> T {
        let (code, nest) = (self.code, self.nest);
        let skip = shifts.iter().try_fold(code.index(0), |skip, &(var, by)| {
            let stride = self.arguments.size(nest.stride(address, var)?);
            Some(code.add(skip, code.mul(stride, code.index(by))))
        });
        match skip {
            Some(skip) => access(self, skip),
            None => self.at_point(shifts, |emitter| access(emitter, code.index(0))),
        }
    }

    /// The parts of what `fetch` loads, or the words that narrow elements travel in.
    fn fetch_run(&mut self, &Fetch { id, ref pack, lane, len }: &Fetch, var: Var) -> Values {
        let (nest, dtype, point) = (self.nest, self.nest.dtype(id), with(pack, var, lane));
        let &Expr::Load { source: Source::Buffer(buffer), ref address, ref guard } = &nest[id]
        else {
            unreachable!("it reads a buffer")
        };
        if !guard.is_empty() {
            return self.at_point(&point, |emitter| emitter.load(id).parts());
        }
        if len == 1 {
            let access =
                self.near(address, &point, |x, skip| x.access(buffer, dtype, address, skip));
            return self.read(access, dtype.real(), parts(dtype));
        }
        let aligned = nest.shifted(address, nest.sizes.mul(address.step(var), lane));
        let (access, ty) =
            self.near(address, pack, |x, skip| x.words((buffer, &aligned), skip, dtype, len));
        self.read(access, ty.dtype, ty.lanes)
    }

    /// The [words](Self::words) of `len` elements of the load `id`.
    pub(super) fn run_of_words(&mut self, id: ExprId, len: usize) -> (Access, Type) {
        let Expr::Load { source: Source::Buffer(buffer), address, .. } = &self.nest[id] else {
            unreachable!("it is a load")
        };
        self.words((*buffer, address), self.constant(0), self.nest.dtype(id), len)
    }

    /// The access to `len` aligned elements, `skip` after `address`, and the words that they travel in.
    fn words(
        &mut self,
        (buffer, address): (Buffer, &Index),
        skip: Value,
        dtype: DType,
        len: usize,
    ) -> (Access, Type) {
        let place = self.arguments.place(buffer, dtype, address.offset);
        let element = self.position_from(skip, address);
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
