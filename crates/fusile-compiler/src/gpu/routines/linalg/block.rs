//! The same rectangle of each matrix in a stack, and the passes that work on whole ones.

use super::entry::Entry;
use crate::Buffer;
use crate::gpu::routines::code::{Array, Code, Val, divide};
use crate::gpu::routines::order::parts;
use crate::gpu::routines::passes::Passes;
use crate::gpu::{Context, schedule};
use crate::nest::{Expr, Fold, Index, Nest, Source, Store};
use crate::size::{Size, Sizes};
use fusile_ir::{DType, Elementwise, Format, Reduction};

/// The rows and columns from which a product is worth a workgroup's tile.
const TILED_SIDE: i64 = 16;

/// Where some rows or columns start and end.
pub type Range = [Size; 2];

#[derive(Clone, Copy)]
pub struct Block<'s> {
    sizes: &'s Sizes,
    pub buffer: Buffer,
    pub dtype: DType,
    /// How many matrices there are, and the elements from each to the next.
    pub count: Size,
    pitch: Size,
    pub shape: [Size; 2],
    origin: Size,
    strides: [Size; 2],
    /// Whether it stands for the conjugates of what is stored. It is then only read.
    is_conjugate: bool,
}

impl<'s> Block<'s> {
    /// All of so many dense, column-major matrices.
    pub fn of(
        sizes: &'s Sizes,
        (buffer, dtype): (Buffer, DType),
        count: Size,
        shape: [Size; 2],
    ) -> Self {
        let (pitch, strides) = (sizes.mul(shape[0], shape[1]), [Size::ONE, shape[0]]);
        Block {
            sizes,
            buffer,
            dtype,
            count,
            pitch,
            shape,
            origin: Size::ZERO,
            strides,
            is_conjugate: false,
        }
    }

    /// As many new matrices, of this `dtype` and `shape`.
    pub fn scratch(self, passes: &mut Passes, dtype: DType, shape: [Size; 2]) -> Self {
        let buffer = passes.scratch(dtype, self.sizes.product([self.count, shape[0], shape[1]]));
        Block::of(self.sizes, (buffer, dtype), self.count, shape)
    }

    pub fn part(self, rows: Range, columns: Range) -> Self {
        let (sizes, ranges) = (self.sizes, [rows, columns]);
        let skipped = [0, 1].map(|axis| sizes.mul(ranges[axis][0], self.strides[axis]));
        let origin = sizes.add(self.origin, sizes.add(skipped[0], skipped[1]));
        Block { origin, shape: ranges.map(|[start, end]| sizes.sub(end, start)), ..self }
    }

    pub fn rows(self, rows: Range) -> Self {
        self.part(rows, [Size::ZERO, self.shape[1]])
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub fn conjugate(self) -> Self {
        Block { is_conjugate: self.dtype.is_complex() && !self.is_conjugate, ..self }
    }

    pub fn adjoint(self) -> Self {
        self.transposed().conjugate()
    }

    /// It with its rows in the opposite order.
    pub fn upside_down(mut self) -> Self {
        let (sizes, stride) = (self.sizes, self.strides[0]);
        self.origin = sizes.add(self.origin, sizes.mul(sizes.sub(self.shape[0], 1), stride));
        self.strides[0] = sizes.mul(stride, -1);
        self
    }

    /// Its diagonal, as one column.
    pub fn diagonal(self) -> Self {
        let strides = [self.sizes.add(self.strides[0], self.strides[1]), Size::ZERO];
        Block { shape: [self.shape[0], Size::ONE], strides, ..self }
    }

    pub fn is_empty(self) -> bool {
        self.shape.iter().any(|&extent| self.sizes.less(extent, 1))
    }

    /// That of the matrix with this `number`, as a thread sees it.
    pub fn of_matrix<'a>(self, code: &Code<'a>, number: Val<'a>) -> Matrix<'a> {
        Matrix {
            array: code.array(self.buffer, self.dtype.real()),
            origin: code.size(self.origin) + number * code.size(self.pitch),
            strides: self.strides.map(|stride| code.size(stride)),
            parts: parts(self.dtype),
            is_conjugate: self.is_conjugate,
        }
    }

    /// Sets each entry to the `value` for its matrix's number, its row and its column.
    pub fn fill(
        self,
        passes: &mut Passes,
        notes: &str,
        value: impl for<'a> FnOnce(&'a Code<'a>, Val<'a>, [Val<'a>; 2]) -> Entry<'a>,
    ) {
        let fast = usize::from(self.strides[0] != Size::ONE);
        passes.each(
            notes,
            self.sizes.product([self.count, self.shape[0], self.shape[1]]),
            |code, at| {
                let [line, along] = divide(at, code.size(self.shape[fast]));
                let [number, across] = divide(line, code.size(self.shape[1 - fast]));
                let index = if fast == 0 { [along, across] } else { [across, along] };
                self.of_matrix(code, number).set(index, value(code, number, index));
            },
        );
    }

    pub fn set_identity(self, passes: &mut Passes) {
        self.fill(passes, "identity", |code, _, [i, j]| {
            Entry::constant(code, self.dtype, 1.0).only_if(i.eq(j))
        });
    }

    /// Becomes the product of `factors` of this `format`, or with `subtracts`, loses that product. It is scheduled
    /// like any other, so it gets the matrix cores.
    pub fn multiply(
        self,
        passes: &mut Passes,
        factors: [Block; 2],
        format: Format,
        subtracts: bool,
    ) {
        if self.is_empty() {
            return;
        }
        let (sizes, mut nest) = (self.sizes, Nest::new(self.sizes));
        let [number, column, row] = [self.count, self.shape[1], self.shape[0]].map(|extent| {
            let var = sizes.less(Size::ONE, extent).then(|| nest.new_var(extent, None));
            nest.loops.extend(var);
            var.map_or(Index::fixed(0), Index::from)
        });
        let depth = nest.new_var(factors[0].shape[1], None);
        let address = |nest: &Nest, block: Block, [row, column]: [&Index; 2]| {
            let index = [number.clone(), row.clone(), column.clone()];
            nest.shifted(
                &nest.address(&index, &[block.pitch, block.strides[0], block.strides[1]]),
                block.origin,
            )
        };
        let mut load = |block: Block, index| {
            let (source, address) = (Source::Buffer(block.buffer), address(&nest, block, index));
            let loaded = nest.load(source, address, Some(Vec::new()), block.dtype);
            let conjugate = block.is_conjugate.then_some(Elementwise::Conj);
            let widened = (block.dtype != self.dtype).then_some(Elementwise::Cast(self.dtype));
            conjugate.into_iter().chain(widened).fold(loaded, |value, op| nest.apply(op, &[value]))
        };
        let along = Index::from(depth);
        let [old, a, b] = [
            (self, [&row, &column]),
            (factors[0], [&row, &along]),
            (factors[1], [&along, &column]),
        ]
        .map(|(block, index)| load(block, index));
        let is_tiled = self.shape.iter().all(|&extent| !sizes.less(extent, TILED_SIDE));
        let sum = Fold {
            op: Reduction::Sum,
            vars: [depth][..].into(),
            state: [nest.apply(Elementwise::Multiply, &[a, b])][..].into(),
            product: is_tiled.then_some(format),
            order: None,
        };
        let product = nest.add(Expr::Fold(sum), self.dtype);
        let value =
            if subtracts { nest.apply(Elementwise::Subtract, &[old, product]) } else { product };
        nest.stores.push(Store {
            buffer: self.buffer,
            address: address(&nest, self, [&row, &column]),
            value,
        });
        schedule(nest, passes.out, Context { is_in_place: subtracts, ..passes.context });
    }

    pub fn set_product(self, passes: &mut Passes, factors: [Block; 2]) {
        self.multiply(passes, factors, Format::Of(self.dtype), false);
    }

    pub fn subtract_product(self, passes: &mut Passes, factors: [Block; 2]) {
        self.multiply(passes, factors, Format::Of(self.dtype), true);
    }
}

/// A [`Block`] of one matrix.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    array: Array<'a>,
    origin: Val<'a>,
    strides: [Val<'a>; 2],
    parts: i64,
    is_conjugate: bool,
}

impl<'a> Matrix<'a> {
    fn place(self, [row, column]: [Val<'a>; 2]) -> Val<'a> {
        (self.origin + row * self.strides[0] + column * self.strides[1]) * self.parts
    }

    pub fn get(self, index: [Val<'a>; 2]) -> Entry<'a> {
        let parts: Vec<Val> =
            (0..self.parts).map(|x| self.array.get(self.place(index) + x)).collect();
        if self.is_conjugate {
            Entry::from_parts(&parts).conjugate()
        } else {
            Entry::from_parts(&parts)
        }
    }

    pub fn set(self, index: [Val<'a>; 2], entry: Entry<'a>) {
        (0..).zip(entry.parts()).for_each(|(part, x)| self.array.set(self.place(index) + part, x));
    }

    /// Exchanges two rows' entries in one column.
    pub fn swap(self, rows: [Val<'a>; 2], column: Val<'a>) {
        let [a, b] = rows.map(|row| self.get([row, column]));
        self.set([rows[0], column], b);
        self.set([rows[1], column], a);
    }
}
