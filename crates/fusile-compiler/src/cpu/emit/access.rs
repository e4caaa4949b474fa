//! Loads and stores, each by the cheapest means that its stride along the vector loop allows.
//!
//! A small stride means [records](super::records). Only what is left is gathered.
//!
//! A large fresh result is written with streaming stores, which spare the read of each cache line.

use super::{Emitter, Lanes, shuffle};
use crate::cpu::Context;

use crate::nest::SHORT;
use crate::nest::{Buffer, Expr, ExprId, Index, Nest, Source, Store, Var};
use crate::size::Size;
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Place, Pure, Type, Value, Values};
use fusile_ir::primitive::Binary;
use fusile_maths::Element;

/// An address that is ready to be emitted, counted in real elements.
#[derive(Clone, Copy)]
pub struct Cursor<'b> {
    place: Place,
    /// Stands for the address's offset.
    start: Value,
    address: &'b Index,
    /// 2 for a complex dtype, and otherwise 1.
    pub parts: usize,
}

/// The fresh buffers that are too large to stay in cache, and are written in sequence.
pub(in crate::cpu) fn worth_streaming(nest: &Nest, context: Context) -> Vec<Buffer> {
    let Some((var, width)) = nest.loops.last().and_then(|&x| Some((x, nest.vector_lanes(x)?)))
    else {
        return Vec::new();
    };
    let address = &nest.stores[0].address;
    if nest.stride(address, var) != Some(Size::ONE)
        || nest.stores.iter().any(|store| store.address != *address)
    {
        return Vec::new();
    }
    let is_worth = |store: &&Store| {
        let size = nest.dtype(store.value).size();
        let is_long = |bytes: f64| nest.trips(var) * size as f64 >= bytes;
        let is_even =
            || nest.sizes.div_exact(nest.extent(var), (64 / size as i64).into()).is_some();
        context.fresh.contains(&store.buffer)
            && nest.volume(&nest.loops) * size as f64 >= context.tuning.streamed_bytes
            && (is_long(context.tuning.ragged_streamed_row_bytes)
                || is_long(context.tuning.streamed_row_bytes) && is_even())
            && width * nest.dtype(store.value).real().size() >= 16
    };
    nest.stores.iter().filter(is_worth).map(|store| store.buffer).collect()
}

impl Emitter<'_> {
    pub(super) fn cursor<'b>(
        &mut self,
        source: Source,
        dtype: DType,
        address: &'b Index,
    ) -> Cursor<'b> {
        let (place, start) = match source {
            Source::Buffer(buffer) => self.arguments.anchor(buffer, dtype, address),
            Source::Tile(tile, number) => {
                let (array, offset) =
                    (self.array(tile, number, dtype), self.arguments.size(address.offset));
                (Place::Scratch, self.code.add(array, offset))
            }
        };
        Cursor { place, start, address, parts: dtype.size() / dtype.real().size() }
    }

    /// Consecutive real elements, from `skip` after the first lane's.
    pub(super) fn consecutive(&mut self, cursor: Cursor, skip: i64, mask: Option<Value>) -> Access {
        let (code, first) = (self.code, self.first_from(cursor.start, cursor.address));
        let index = code.add(code.mul(first, code.index(cursor.parts as i64)), code.index(skip));
        Access { place: cursor.place, index, mask }
    }

    /// One part of each lane's own element: as one access, or as one for each lane where that is
    /// faster. Processors take longer over a gather or a scatter than over as many plain accesses.
    fn scattered(
        &mut self,
        cursor: Cursor,
        part: usize,
        lanes: Lanes,
        mask: Option<Value>,
    ) -> Vec<Access> {
        let (code, place, parts) = (self.code, cursor.place, self.code.index(cursor.parts as i64));
        let stride = self.nest.stride(cursor.address, lanes.var);
        let Some(stride) = stride.filter(|_| mask.is_none() && self.context.is_large) else {
            let each = code.mul(self.positions_from(cursor.start, cursor.address), parts);
            let index = code.splat(code.add(each, code.index(part as i64)), lanes.width);
            return vec![Access { place, index, mask }];
        };
        let first = self.consecutive(cursor, part as i64, None);
        let step = code.mul(self.arguments.size(stride), parts);
        let next =
            |access: &Access| Some(Access { index: code.add(access.index, step), ..*access });
        std::iter::successors(Some(first), next).take(lanes.width).collect()
    }

    fn gather(&self, ty: Type, accesses: &[Access]) -> Value {
        match *accesses {
            [all] => self.code.load(ty, all),
            _ => {
                let lane = |&access: &Access| self.code.load(Type::scalar(ty.dtype), access);
                self.code.pure(ty, Pure::Pack(accesses.iter().map(lane).collect()))
            }
        }
    }

    fn scatter(&self, vector: Value, accesses: &[Access]) {
        match *accesses {
            [all] => self.code.store(all, vector),
            _ => accesses.iter().enumerate().for_each(|(lane, &access)| {
                self.code.store(access, self.code.shuffle(vector, vector, [lane]));
            }),
        }
    }

    /// The stride of `address` along the vector loop, if it is small and the code may rely on it.
    fn small_stride(&self, address: &Index, lanes: Lanes) -> Option<i64> {
        let stride = self.arguments.fixed(self.nest.stride(address, lanes.var)?)?;
        (1..=SHORT).contains(&stride.abs()).then_some(stride)
    }

    pub(super) fn load(&mut self, id: ExprId) -> Element<Value> {
        let (code, nest, dtype) = (self.code, self.nest, self.nest.dtype(id));
        let Expr::Load { source, address, guard } = &nest[id] else { unreachable!("it is a load") };
        let guard = self.test(guard);
        if let &Source::Tile(tile, number) = source
            && let lanes @ 2.. = self.copies(tile)
        {
            let accesses = self.across_copies((tile, number), dtype, address, guard);
            let part = |access| code.load(Type { dtype: dtype.real(), lanes }, access);
            return Element::from_parts(&accesses.into_iter().map(part).collect::<Values>());
        }
        let Some(lanes) = self.lanes_of(nest.free(id)) else {
            let cursor = self.cursor(*source, dtype, address);
            let part = |part| {
                code.load(Type::scalar(dtype.real()), self.consecutive(cursor, part as i64, guard))
            };
            return Element::from_parts(&(0..cursor.parts).map(part).collect::<Values>());
        };

        let ty = Type { dtype: dtype.real(), lanes: lanes.width };
        let mask = self.both(self.active(lanes), guard).map(|mask| code.splat(mask, lanes.width));
        let parts: Values = match self.small_stride(address, lanes) {
            Some(1) if !dtype.is_complex() => {
                let cursor = self.cursor(*source, dtype, address);
                let access = self.consecutive(cursor, 0, mask);
                if mask.is_none() {
                    self.prefetch(id, access, ty, lanes);
                }
                Values::from_elem(code.load(ty, access), 1)
            }
            Some(-1) if !dtype.is_complex() => {
                let cursor = self.cursor(*source, dtype, address);
                let mask = mask.map(|mask| shuffle::reverse(code, mask));
                let backward =
                    code.load(ty, self.consecutive(cursor, 1 - lanes.width as i64, mask));
                Values::from_elem(shuffle::reverse(code, backward), 1)
            }
            Some(stride) if guard.is_none() && (stride > 0 || mask.is_none()) => {
                self.load_field(id, stride, lanes)
            }
            _ => {
                let cursor = self.cursor(*source, dtype, address);
                let gather = |part| {
                    let accesses = self.scattered(cursor, part, lanes, mask);
                    self.gather(ty, &accesses)
                };
                (0..cursor.parts).map(gather).collect()
            }
        };
        Element::from_parts(&parts)
    }

    pub(super) fn load_indexed(&mut self, id: ExprId) -> Element<Value> {
        let (code, nest, dtype) = (self.code, self.nest, self.nest.dtype(id));
        let Expr::Gather { node, address, offset, guard } = &nest[id] else {
            unreachable!("it is a gather")
        };
        let (guard, lanes) = (self.test(guard), self.lanes_of(nest.free(id)));
        let mask = self.both(lanes.and_then(|lanes| self.active(lanes)), guard);
        let ty = Type { dtype: dtype.real(), lanes: lanes.map_or(1, |lanes| lanes.width) };
        let mut cursor = self.cursor(Source::Buffer(Buffer::Node(*node)), dtype, address);
        cursor.start = code.add(cursor.start, self.known.element(*offset).real());

        let is_run = |lanes: Lanes| {
            !nest.free(*offset).contains(lanes.var)
                && !dtype.is_complex()
                && nest.stride(address, lanes.var) == Some(Size::ONE)
        };
        let is_consecutive = lanes.is_none_or(is_run);
        let part = |part: usize| {
            if is_consecutive {
                return code.load(ty, self.consecutive(cursor, part as i64, mask));
            }
            let each = self.positions_from(cursor.start, address);
            let each =
                code.add(code.mul(each, code.index(cursor.parts as i64)), code.index(part as i64));
            let all = Access { place: cursor.place, index: code.splat(each, ty.lanes), mask };
            let lane = |lane| Access { index: code.shuffle(all.index, all.index, [lane]), ..all };
            match mask {
                None if self.context.is_large => {
                    self.gather(ty, &(0..ty.lanes).map(lane).collect::<Vec<_>>())
                }
                _ => code.load(ty, all),
            }
        };
        Element::from_parts(&(0..cursor.parts).map(part).collect::<Values>())
    }

    /// Emits the nest's stores, whose values are ready.
    pub(super) fn store(&mut self) {
        self.storing(!self.is_in_place, Self::store_lanes);
    }

    fn store_lanes(&mut self, may_stream: bool) {
        let nest = self.nest;
        let mut left: Vec<&Store> = nest.stores.iter().collect();
        while let Some(&any) = left.first() {
            let stride = self
                .lanes
                .and_then(|lanes| self.small_stride(&any.address, lanes))
                .unwrap_or(1)
                .max(1);
            let gap = |store: &Store| {
                nest.gap(&any.address, &store.address).filter(|_| store.buffer == any.buffer)
            };
            let first = left
                .iter()
                .filter_map(|x| gap(x))
                .filter(|gap| gap.abs() < stride)
                .min()
                .expect("it has its own");
            let mut fields = vec![None; stride as usize];
            left.retain(|store| {
                match gap(store).and_then(|gap| fields.get_mut((gap - first) as usize)) {
                    Some(field) => field.replace(self.known.element(store.value)).is_some(),
                    None => true,
                }
            });
            let address = nest.shifted(&any.address, first);
            let cursor = self.cursor(Source::Buffer(any.buffer), nest.dtype(any.value), &address);
            self.write(cursor, &fields, may_stream && self.streamed.contains(&any.buffer));
        }
    }

    /// Writes the elements from `cursor` on that `fields` has. If the vector loop has a small
    /// stride there, `fields` is as long.
    pub(super) fn write(
        &mut self,
        cursor: Cursor,
        fields: &[Option<Element<Value>>],
        streams: bool,
    ) {
        let code = self.code;
        let part = |field: &Option<Element<Value>>, part: usize| {
            field.map(|element| element.parts()[part])
        };
        let parts: Vec<Option<Value>> =
            fields.iter().flat_map(|x| (0..cursor.parts).map(move |k| part(x, k))).collect();
        let present = || parts.iter().enumerate().filter_map(|(at, part)| Some((at, (*part)?)));
        let Some(lanes) = self.lanes else {
            return present().for_each(|(at, part)| {
                code.store(self.consecutive(cursor, at as i64, None), part)
            });
        };

        let (width, active) = (lanes.width, self.active(lanes));
        let stride = self.small_stride(cursor.address, lanes);
        let is_whole = parts.iter().all(Option::is_some);
        if stride == Some(fields.len() as i64) && (is_whole || self.context.cpu.cheap_masks) {
            self.write_records(cursor, &parts, lanes, streams);
        } else if let (Some(-1), [Some(only)]) = (stride, &parts[..]) {
            let access = self.consecutive(
                cursor,
                1 - width as i64,
                active.map(|mask| shuffle::reverse(code, mask)),
            );
            code.store(access, shuffle::reverse(code, code.splat(*only, width)));
        } else {
            for (at, part) in present() {
                let accesses = self.scattered(cursor, at, lanes, active);
                self.scatter(code.splat(part, width), &accesses);
            }
        }
    }

    pub(super) fn streams_along(&self, var: Var) -> bool {
        !self.streamed.is_empty() && self.nest.loops.last() == Some(&var)
    }

    /// The multiple of elements at which every streamed vector is aligned.
    pub(super) fn alignment(&self, lanes: Lanes) -> i64 {
        let streamed =
            self.nest.stores.iter().filter(|store| self.streamed.contains(&store.buffer));
        let narrowest =
            streamed.map(|store| self.nest.dtype(store.value).size()).min().unwrap_or(1);
        lanes.width.min(64 / narrowest) as i64
    }

    /// If the loop streams, how many lanes from `at` it is to the next aligned element.
    pub(super) fn lanes_to_alignment(&mut self, lanes: Lanes, at: Value) -> Option<Value> {
        if !self.streams_along(lanes.var) {
            return None;
        }
        let (code, alignment, address) =
            (self.code, self.alignment(lanes), &self.nest.stores[0].address);
        let index = self.scoped(|emitter| {
            emitter.bindings.push((lanes.var, at));
            emitter.position(address)
        });
        Some(
            code.sub(
                code.index(alignment),
                code.binary(Binary::And, index, code.index(alignment - 1)),
            ),
        )
    }
}
