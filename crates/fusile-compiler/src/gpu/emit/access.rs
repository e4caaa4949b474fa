//! Loads and stores of single elements, in buffers and in the workgroup's memory.

use super::Emitter;
use crate::nest::{Buffer, Expr, ExprId, Index, Source};
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Place, Pure, Type, Value, Values};
use fusile_maths::{Element, parts};

/// An array of elements that a workgroup shares. A complex one is an array for each part.
pub struct Shared {
    dtype: DType,
    places: Vec<Place>,
}

impl Emitter<'_> {
    /// The first part of the element `skip` after `address`.
    pub(super) fn access(
        &mut self,
        buffer: Buffer,
        dtype: DType,
        address: &Index,
        skip: Value,
    ) -> Access {
        let (code, (place, start)) = (self.code, self.arguments.anchor(buffer, dtype, address));
        let element = code.add(self.position_from(start, address), skip);
        Access { place, index: code.mul(element, self.constant(parts(dtype))), mask: None }
    }

    pub(super) fn load(&mut self, id: ExprId) -> Element<Value> {
        let (code, dtype) = (self.code, self.nest.dtype(id));
        let (buffer, address, skip) = match &self.nest[id] {
            Expr::Load { source: Source::Buffer(buffer), address, .. } => {
                (*buffer, address, code.index(0))
            }
            Expr::Gather { node, address, offset, .. } => {
                let skip =
                    code.convert(code.index_type().dtype, self.known.element(*offset).real());
                (Buffer::Node(*node), address, skip)
            }
            Expr::Load { source: Source::Tile(tile, _), address, .. } => {
                let position = self.position(address);
                return self.guarded(id, |emitter| emitter.read_tile(*tile, position));
            }
            _ => unreachable!("it reads memory"),
        };
        let access = self.access(buffer, dtype, address, skip);
        self.guarded(id, |emitter| emitter.read(access, dtype.real(), parts(dtype)))
    }

    /// What `read` gives, or zero where the load `id` is out of range.
    fn guarded(&mut self, id: ExprId, read: impl FnOnce(&mut Self) -> Values) -> Element<Value> {
        let dtype = self.nest.dtype(id);
        Element::from_parts(&match self.test(self.nest[id].bounds()) {
            Some(guard) => self.when(guard, &self.zeros(dtype), read),
            None => read(self),
        })
    }

    /// Emits the nest's stores and what they still need.
    pub(super) fn store(&mut self) {
        let nest = self.nest;
        self.hoist(&nest.roots());
        for (number, store) in nest.stores.iter().enumerate() {
            let parts = self.known.element(store.value).parts();
            if let Some(withheld) = &mut self.withheld {
                withheld[number].extend(parts);
            } else {
                let access = self.access(
                    store.buffer,
                    nest.dtype(store.value),
                    &store.address,
                    self.constant(0),
                );
                self.write(access, &parts);
            }
        }
    }

    /// `count` values from an aligned `access` on, in one load.
    pub(super) fn read(&self, access: Access, dtype: DType, count: usize) -> Values {
        self.lanes(self.code.load(Type { dtype, lanes: count }, access))
    }

    /// Writes `values` from an aligned `access` on, in one store.
    pub(super) fn write(&self, access: Access, values: &[Value]) {
        self.code.store(access, self.vector(values));
    }

    pub(super) fn lanes(&self, vector: Value) -> Values {
        let count = self.code.type_of(vector).lanes;
        let lane = |at| if count == 1 { vector } else { self.code.shuffle(vector, vector, [at]) };
        (0..count).map(lane).collect()
    }

    pub(super) fn vector(&self, lanes: &[Value]) -> Value {
        let ty = Type { lanes: lanes.len(), ..self.code.type_of(lanes[0]) };
        if ty.lanes == 1 { lanes[0] } else { self.code.pure(ty, Pure::Pack(lanes.into())) }
    }

    pub(super) fn zeros(&self, dtype: DType) -> Values {
        Values::from_elem(self.code.constant(Type::scalar(dtype.real()), 0), parts(dtype))
    }

    pub(super) fn shared(&self, dtype: DType, len: usize) -> Shared {
        Shared {
            dtype,
            places: (0..parts(dtype)).map(|_| self.code.shared(dtype.real(), len)).collect(),
        }
    }

    pub(super) fn get(&self, array: &Shared, index: Value) -> Values {
        let part = |&place| {
            self.code.load(Type::scalar(array.dtype.real()), Access { place, index, mask: None })
        };
        array.places.iter().map(part).collect()
    }

    pub(super) fn put(&self, array: &Shared, index: Value, parts: &[Value]) {
        for (&place, &part) in array.places.iter().zip(parts) {
            self.code.store(Access { place, index, mask: None }, part);
        }
    }
}
