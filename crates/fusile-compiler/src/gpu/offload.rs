//! Gives large products to the vendor's library.
//!
//! Whether it gets one follows from the product's sizes alone. So a factor that is computed, or that lies in
//! no way that the library takes, is first stored, and any epilogue is a kernel of its own.

use super::{Context, schedule};
use crate::nest::{Atom, Buffer, Expr, ExprId, Index, Nest, Source, Var, Vars};
use crate::schedule::products::Products;
use crate::schedule::{Schedule, precompute_over};
use crate::size::Size;
use crate::target::Function;
use fusile_ir::{Elementwise, Kind};

/// A stack of column-major matrices.
struct Matrices {
    buffer: Buffer,
    /// The bytes before the first.
    offset: Size,
    is_transposed: bool,
    leading: Size,
    pitch: Size,
}

/// Adds to `out` the calls for the products of `nest` that suit the library, which `nest` then reads from
/// buffers. If it did nothing but store one, it is left with no stores.
pub fn offload_products(nest: &mut Nest, out: &mut Schedule, context: Context) {
    while let Some(Products { sides, format, list }) = suitable(nest, context) {
        let (product, stack) = (list[0].0, stack_of(nest, sides));
        let is_narrowing = |value: ExprId| {
            matches!(&nest[value], Expr::Apply(Elementwise::Cast(to), x)
                if x[0] == product && *to == format.dtype() && to.is_half())
        };
        let is_direct = matches!(&nest.stores[..], [store]
            if (store.value == product || is_narrowing(store.value))
                && stored(nest, sides).is_some());
        let own = if is_direct {
            let own = nest.clone();
            nest.stores.clear();
            own
        } else {
            precompute_over(
                nest,
                &[product],
                stack.into_iter().chain(sides).collect(),
                &mut out.partials,
            )
        };
        call(own, out, context);
    }
}

/// The products of `nest`, if the first is for the library.
fn suitable(nest: &Nest, Context { gpu, tuning, .. }: Context) -> Option<Products> {
    let products = Products::of(nest).filter(|_| gpu.libraries.0.is_some())?;
    let (product, factors) = (products.list[0].0, products.format);
    let [rows, columns] = products.sides.map(|side| nest.size_class(&[side]));
    let (depth, least) = (nest.size_class(nest[product].loops()), tuning.library_side);
    let function =
        Function::Product { factors, result: nest.dtype(product), transposed: [false; 2] };
    let suits = factors.dtype().kind() >= Kind::Float
        && nest[product].loops().len() == 1
        && rows.min(columns).min(4.0 * depth) >= least
        && rows * columns * depth >= (2.0 * least).powi(3)
        && gpu.libraries.offer(function);
    suits.then_some(products)
}

fn stack_of(nest: &Nest, sides: [Var; 2]) -> Vars {
    nest.loops.iter().copied().filter(|var| !sides.contains(var)).collect()
}

/// What the only store of `nest` writes. A row-major result is the transpose of a column-major one.
fn stored(nest: &Nest, sides @ [row, column]: [Var; 2]) -> Option<Matrices> {
    let store = &nest.stores[0];
    let place = (store.buffer, &store.address, store.value);
    matrices(nest, place, [column, row], &stack_of(nest, sides)).filter(|x| !x.is_transposed)
}

/// Schedules `nest`, which only stores one product.
fn call(mut nest: Nest, out: &mut Schedule, context: Context) {
    let products = |nest: &Nest| Products::of(nest).expect("it has one").narrowed(nest);
    let Products { sides: [row, column], format, list } = products(&nest);
    let (sizes, depth, stack) =
        (nest.sizes, nest.innermost(list[0].0), stack_of(&nest, [row, column]));
    let [a, b] =
        [(1, column, [column, depth]), (0, row, [depth, row])].map(|(number, side, axes)| {
            let loaded = |nest: &Nest, factor: ExprId| match &nest[factor] {
                Expr::Load { source: Source::Buffer(buffer), address, guard }
                    if guard.is_empty() =>
                {
                    matrices(nest, (*buffer, address, factor), axes, &stack)
                }
                _ => None,
            };
            let factor = products(&nest).list[0].1[number];
            loaded(&nest, factor).unwrap_or_else(|| {
                let varies = stack.iter().any(|&var| nest.free(factor).contains(var));
                let loops = stack.iter().copied().filter(|_| varies).chain([side, depth]).collect();
                schedule(
                    precompute_over(&mut nest, &[factor], loops, &mut out.partials),
                    out,
                    context,
                );
                loaded(&nest, products(&nest).list[0].1[number]).expect("it is dense")
            })
        });
    let all = [a, b, stored(&nest, [row, column]).expect("it is dense")];
    let (result, transposed) =
        (nest.dtype(nest.stores[0].value), [0, 1].map(|x| all[x].is_transposed));
    let extents =
        [column, row, depth].map(|var| nest.extent(var)).into_iter().chain([nest.count(&stack)]);
    out.call_library(
        sizes,
        Function::Product { factors: format, result, transposed },
        all.iter().map(|x| (x.buffer, x.offset)),
        extents.chain(all.iter().map(|x| x.leading)).chain(all.iter().map(|x| x.pitch)),
    );
}

/// The elements like `value` at `address`, if they are matrices with these rows and columns, evenly spaced.
fn matrices(
    nest: &Nest,
    (buffer, address, value): (Buffer, &Index, ExprId),
    axes: [Var; 2],
    stack: &[Var],
) -> Option<Matrices> {
    let sizes = nest.sizes;
    let fast = axes.iter().position(|&var| address.step(var) == Size::ONE)?;
    let leading = address.step(axes[1 - fast]);
    let pitch = stack.last().map_or(Size::ZERO, |&var| address.step(var));
    let carries = |pair: &[Var]| {
        sizes.equal(address.step(pair[0]), sizes.mul(address.step(pair[1]), nest.extent(pair[1])))
    };
    let suits = address.terms.iter().all(|term| matches!(term.0, Atom::Var(_)))
        && !sizes.less(leading, nest.extent(axes[fast]))
        && !sizes.less(pitch, 0)
        && stack.windows(2).all(carries);
    let offset = sizes.mul(address.offset, nest.dtype(value).size() as i64);
    suits.then_some(Matrices { buffer, offset, is_transposed: fast == 1, leading, pitch })
}
