//! Lays out the argument block, passing each thing once however often it is used.
//!
//! A block is a list of 8-byte slots. A view's offset is folded into its buffer's address, and a
//! stencil's shifts are constants. Scalars and large extents are always arguments, and small extents and
//! strides go into the code only when the work is large, so most new plans need no new kernel.

use crate::nest::SHORT;
use crate::nest::{Buffer, Index, Nest};
use crate::plan::Argument;
use crate::size::Size;
use fusile_ir::DType;
use fusile_ir::kernel::{Builder, Place, Pure, Slot, Type, Value};
use fusile_maths::Element;

/// The farthest that a stencil's shift along one axis may be and still become a constant.
const LONGEST_SHIFT: i64 = 8 * SHORT;

pub struct Arguments<'a> {
    nest: &'a Nest<'a>,
    code: &'a Builder,
    /// Whether small numbers go into the code, which then serves only them.
    specialises: bool,
    slots: Vec<(Slot, Argument)>,
    /// The element that each buffer slot points at.
    anchors: Vec<(Buffer, Index, Place)>,
}

impl<'a> Arguments<'a> {
    pub fn new(nest: &'a Nest, code: &'a Builder, specialises: bool) -> Arguments<'a> {
        Arguments { nest, code, specialises, slots: Vec::new(), anchors: Vec::new() }
    }

    pub fn finish(self) -> (Vec<Slot>, Vec<Argument>) {
        self.slots.into_iter().unzip()
    }

    fn slot(&mut self, slot: Slot, argument: Argument) -> usize {
        let entry = (slot, argument);
        self.slots.iter().position(|known| *known == entry).unwrap_or_else(|| {
            self.slots.push(entry);
            self.slots.len() - 1
        })
    }

    /// The slot that holds `argument`, as a `dtype`.
    pub fn value(&mut self, dtype: DType, argument: Argument) -> Value {
        let slot = self.slot(Slot::Scalar(dtype), argument);
        self.code.pure(Type::scalar(dtype), Pure::Argument(slot))
    }

    pub fn scalar(&mut self, number: u32, dtype: DType) -> Element<Value> {
        let mut part =
            |part| self.value(dtype.real(), Argument::Scalar { number: number as usize, part });
        if dtype.is_complex() { Element::Complex(part(0), part(1)) } else { Element::Real(part(0)) }
    }

    /// The value of `size`, if the code may rely on it.
    pub fn fixed(&self, size: Size) -> Option<i64> {
        size.constant().filter(|value| self.specialises || value.abs() <= 1)
    }

    pub fn size(&mut self, size: Size) -> Value {
        match self.fixed(size) {
            Some(value) => self.code.index(value),
            None => self.value(
                self.code.index_type().dtype,
                Argument::Size(self.nest.sizes.polynomial(size)),
            ),
        }
    }

    /// The slot that points at the element `offset` of `buffer`.
    pub fn place(&mut self, buffer: Buffer, dtype: DType, offset: Size) -> Place {
        let sizes = self.nest.sizes;
        let offset = sizes.polynomial(sizes.mul(offset, dtype.size() as i64));
        Place::Buffer(self.slot(Slot::Buffer, Argument::Buffer { buffer, offset }))
    }

    /// A slot from which to reach `address` in `buffer`, and how far `address.offset` is from it.
    pub fn anchor(&mut self, buffer: Buffer, dtype: DType, address: &Index) -> (Place, Value) {
        let sizes = self.nest.sizes;
        let nearby =
            self.anchors.iter().filter(|known| known.0 == buffer).find_map(|(_, anchor, place)| {
                let gap = sizes.sub(address.offset, anchor.offset);
                let is_related =
                    gap == Size::ZERO || self.specialises || anchor.terms == address.terms;
                Some((*place, self.shifts(buffer, gap).filter(|_| is_related)?))
            });
        let (place, shifts) = nearby.unwrap_or_else(|| {
            let place = self.place(buffer, dtype, address.offset);
            self.anchors.push((buffer, address.clone(), place));
            (place, Vec::new())
        });
        let code = self.code;
        let add =
            |sum, (shift, stride)| code.add(sum, code.mul(self.size(stride), code.index(shift)));
        (place, shifts.into_iter().fold(code.index(0), add))
    }

    /// `gap` as a few steps along each axis of `buffer`, if it is that.
    fn shifts(&self, buffer: Buffer, mut gap: Size) -> Option<Vec<(i64, Size)>> {
        let sizes = self.nest.sizes;
        let strides = self.nest.strides.get(&buffer).map_or(&[][..], Vec::as_slice);
        let mut shifts = Vec::new();
        // The longest stride must go first, so each round takes whichever is left.
        for _ in strides {
            for &stride in strides.iter().filter(|stride| stride.constant().is_none()) {
                if let Some(shift) =
                    sizes.leading_quotient(gap, stride).constant().filter(|&x| x != 0)
                {
                    gap = sizes.sub(gap, sizes.mul(stride, shift));
                    shifts.push((shift, stride));
                }
            }
        }
        shifts.push((gap.constant()?, Size::ONE));
        let longest = if self.specialises { LONGEST_SHIFT } else { SHORT };
        shifts.iter().all(|(shift, _)| shift.abs() <= longest).then_some(shifts)
    }
}
