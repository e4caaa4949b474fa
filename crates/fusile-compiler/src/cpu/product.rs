//! Blocks matrix products for the caches and the registers, after Goto and van de Geijn, "Anatomy
//! of High-Performance Matrix Multiplication" (2008).
//!
//! A task takes one tile of the result. For each block of the summed axis it **packs** its share of
//! both factors into scratch memory, and adds their product to the tile a [`Patch`] at a time. The
//! rest of the kernel then reads the tile while it is in cache.
//!
//! Unlike in the paper, tasks share no packed panels. That repeats a few copies in a hundred
//! multiplications, but needs no barrier and no copy of a whole operand. A packed block is an
//! ordinary tile, so any view, cast or conjugate is applied on the way in. It keeps its rows whole,
//! an odd number of cache lines apart, which spreads a column of it over all the cache's sets.
//!
//! Each element is summed in the order of the summed axis, in blocks of a fixed depth. So its bits
//! do not depend on the tiles, nor on which thread takes them.

use super::stage::Widths;
use super::transpose::{self, MARGIN};
use super::{Context, loops, weight};
use crate::cost;
use crate::nest::{
    Expr, ExprId, Fold, Index, Method, Nest, Patch, Source, Substitution, Tile, Var, VarSet, Vars,
};
use crate::size::Size;
use fusile_ir::{DType, Elementwise};

const CACHE_LINE: i64 = 64;

/// Tiles are made smaller until there are this many, to keep the threads evenly busy.
const ENOUGH_TILES: f64 = 16.0;

/// A row of the left factor that meets no more patches than this is not worth packing.
const FEW_PATCHES: f64 = 4.0;

/// The products that `nest` computes for each element that it stores.
pub(super) fn products(nest: &Nest) -> Vec<ExprId> {
    nest.surface(&nest.roots()).into_iter().filter(|&id| is_product(nest, id)).collect()
}

pub(super) fn is_product(nest: &Nest, id: ExprId) -> bool {
    matches!(&nest[id], Expr::Fold(fold) if fold.is_product)
}

/// How much of the summed axis is packed at once: as much as keeps a patch's columns in the
/// first-level cache.
pub(super) fn depth(context: Context) -> i64 {
    let depth =
        context.thresholds.tile as i64 / 128 * 64 / (2 * context.cpu.vector_bytes as i64).max(64);
    depth.max(MARGIN)
}

/// One side of the result's tiles.
#[derive(Clone, Copy)]
struct Side {
    var: Var,
    /// No tile is longer.
    most: i64,
}

/// Moves each product into a tile. Returns the vector loops of the tiles that it made.
pub(super) fn stage(nest: &mut Nest, context: Context) -> Widths {
    let (mut products, mut widths) = (products(nest), Widths::default());
    let Some(vars) = products.iter().find_map(|&id| matrix_loops(nest, id)) else { return widths };
    products.retain(|&id| factors(nest, id, vars).is_some());
    let patch = |id: ExprId| patch(nest, nest.dtype(id), vars, context);
    let patches: Vec<Patch> = products.iter().map(|&id| patch(id)).collect();
    let [rows, columns] = cut(nest, vars, &patches, context);

    let mut change = Substitution::default();
    for (&id, &patch) in products.iter().zip(&patches) {
        change
            .exprs
            .insert(id, through_tile(nest, id, [rows, columns], patch, &mut widths, context));
    }
    nest.substitute(&change);
    if let Some(count) = loops::short_extent(nest, columns.var) {
        loops::unroll(nest, columns.var, count);
    }
    widths
}

/// The loops over the rows and the columns of `product`. The columns' is the inner one.
fn matrix_loops(nest: &Nest, product: ExprId) -> Option<[Var; 2]> {
    let [a, b] = multiplied(nest, product).map(|factor| nest.free(factor));
    // A factor that is broadcast along its own axis may follow no loop at all.
    let best = |own: VarSet, barred: VarSet| {
        let loops = nest.loops.iter().copied().enumerate();
        let open = loops.filter(|&(_, var)| !barred.contains(var) && !nest.is_tiled(var));
        open.max_by_key(|&(_, var)| (own.contains(var), nest.trips(var) as u64))
    };
    let ours = best(a, b)?;
    let theirs = best(b, a | VarSet::of(&[ours.1]))?;
    (!nest.is_crowded()).then_some([ours.min(theirs).1, ours.max(theirs).1])
}

fn multiplied(nest: &Nest, product: ExprId) -> [ExprId; 2] {
    let factors = nest[nest[product].operands()[0]].operands();
    [factors[0], factors[1]]
}

/// The factor that is the same in every column, and the one that is the same in every row.
fn factors(nest: &Nest, product: ExprId, [row, column]: [Var; 2]) -> Option<[ExprId; 2]> {
    let [a, b] = multiplied(nest, product);
    let fits =
        |[a, b]: &[ExprId; 2]| !nest.free(*a).contains(column) && !nest.free(*b).contains(row);
    [[a, b], [b, a]].into_iter().find(fits)
}

/// The largest patch whose sums leave enough registers for the factors.
fn patch(nest: &Nest, dtype: DType, [row, column]: [Var; 2], context: Context) -> Patch {
    let (cpu, parts) = (context.cpu, 1 + usize::from(dtype.is_complex()));
    let lanes = cpu.vector_bytes / dtype.real().size();
    // Wide integers are multiplied in several steps, which need registers of their own.
    let sums =
        cpu.vector_registers * if dtype.is_integer() && dtype.size() == 8 { 2 } else { 3 } / 4;
    let widest =
        (CACHE_LINE as usize / cpu.vector_bytes * cpu.vector_registers / 32).max(2) / parts;
    let is_narrow = !nest.sizes.less((lanes as i64).into(), nest.extent(column));
    let vectors = if is_narrow { 1 } else { widest };
    let most = (sums / (vectors * parts * parts)).min(if is_narrow { 8 } else { usize::MAX });
    let few = nest.extent(row).constant().map(|rows| rows as usize);
    let rows = few.map_or(most, |rows| rows.div_ceil(rows.div_ceil(most)));
    Patch { rows, vectors, lanes }
}

/// Cuts the result into even tiles that hold whole patches, and makes their loops the innermost.
fn cut(nest: &mut Nest, vars: [Var; 2], patches: &[Patch], context: Context) -> [Side; 2] {
    let (sizes, height) = (nest.sizes, (2.0 * context.thresholds.tile).sqrt().round());
    // Long rows suit the epilogue's stores.
    let longest = [height, 2.0 * height];
    let grains = [|x: &Patch| x.rows, Patch::columns].map(|side| {
        let divides =
            |&grain: &usize| patches.iter().all(|patch| grain.is_multiple_of(side(patch)));
        (1..).find(divides).expect("their product is one") as i64
    });
    nest.loops.retain(|var| !vars.contains(var));
    let (stack, extents) = (nest.volume(&nest.loops), vars.map(|var| nest.trips(var)));
    let mut lens = longest;
    let tiles =
        |lens: [f64; 2]| stack * (extents[0] / lens[0]).ceil() * (extents[1] / lens[1]).ceil();
    for side in [1, 0, 1, 0] {
        if tiles(lens) < ENOUGH_TILES {
            lens[side] /= 2.0;
        }
    }
    for side in [0, 1] {
        let (extent, grain) = (nest.extent(vars[side]), grains[side]);
        let grains = sizes.div_ceil(extent, grain);
        let count = sizes.div_ceil(grains, (lens[side] / grain as f64).ceil() as i64);
        // A few columns are left whole, for the epilogue to write out.
        if side == 0 || loops::short_extent(nest, vars[side]).is_none() {
            let block =
                nest.strip_mine(vars[side], sizes.mul(sizes.div_ceil(grains, count), grain));
            nest.loops.push(block);
        }
    }
    nest.loops.extend(vars);
    [0, 1].map(|side| {
        let is_thin = !sizes.less(grains[side].into(), nest.extent(vars[side]));
        let grains_in_tile =
            if is_thin { 1.0 } else { (longest[side] / grains[side] as f64).ceil() };
        Side { var: vars[side], most: grains_in_tile as i64 * grains[side] }
    })
}

/// A read of a tile that holds `product`.
fn through_tile(
    nest: &mut Nest,
    product: ExprId,
    sides: [Side; 2],
    patch: Patch,
    widths: &mut Widths,
    context: Context,
) -> ExprId {
    let (dtype, mut summed) = (nest.dtype(product), Vars::from(nest[product].loops()));
    let [a, b] =
        factors(nest, product, sides.map(|side| side.var)).expect("it is a matrix product");
    let deepest =
        (0..summed.len()).max_by(|&x, &y| nest.trips(summed[x]).total_cmp(&nest.trips(summed[y])));
    let deepest =
        Side { var: summed.remove(deepest.expect("a fold has a loop")), most: depth(context) };

    let ([rows, columns, inner], change) = copied(nest, [sides[0], sides[1], deepest]);
    summed.extend([nest.strip_mine(inner.var, inner.most.into()), inner.var]);
    let [a, b] = nest.rewrite(&[a, b], &change)[..] else { unreachable!("two were rewritten") };
    let is_direct = nest.trips(columns.var) <= FEW_PATCHES * patch.columns() as f64
        && is_streamable(nest, a, inner.var);
    let a = if is_direct { a } else { pack(nest, a, [rows, inner], false, widths, context) };
    let b = pack(nest, b, [inner, columns], true, widths, context);

    let value = nest.apply(Elementwise::Multiply, &[a, b]);
    let Expr::Fold(fold) = nest[product].clone() else { unreachable!("it is a fold") };
    let fold = nest.add(Expr::Fold(Fold { vars: summed, value, ..fold }), dtype);
    let planes = planes(nest, fold);
    tile(nest, planes, [rows, columns], sides, Method::Product(patch))
}

/// Whether `factor` is as cheap to read where it lies as from a packed copy.
fn is_streamable(nest: &Nest, factor: ExprId, inner: Var) -> bool {
    let is_near = |id: ExprId| match &nest[id] {
        Expr::Load { address, guard, .. } => {
            let stride = nest.stride(address, inner).filter(|_| guard.is_empty());
            stride.is_some_and(|stride| nest.sizes.estimate(stride) <= CACHE_LINE as f64)
        }
        _ => true,
    };
    weight(nest, &[factor]) <= cost::LOAD && nest.reachable(&[factor]).into_iter().all(is_near)
}

/// A read of a tile that holds `factor`. With `in_planes`, complex numbers' parts are kept apart.
fn pack(
    nest: &mut Nest,
    factor: ExprId,
    sides: [Side; 2],
    in_planes: bool,
    widths: &mut Widths,
    context: Context,
) -> ExprId {
    let in_planes = in_planes && nest.dtype(factor).is_complex();
    if is_transposed(nest, factor, sides) && !in_planes {
        return transposed(nest, factor, sides);
    }
    let (own, change) = copied(nest, sides);
    let value = nest.rewrite(&[factor], &change)[0];
    let mut change = Substitution::default();
    for load in nest.surface(&[value]) {
        if is_transposed(nest, load, own) {
            change.exprs.insert(load, transposed(nest, load, own));
        }
    }
    let value = nest.rewrite(&[value], &change)[0];
    let values = if in_planes { planes(nest, value) } else { vec![value] };
    widths.insert(
        own[1].var,
        (2 * context.cpu.vector_bytes / nest.dtype(value).real().size()).min(64),
    );
    tile(nest, values, own, sides, Method::Direct)
}

fn is_transposed(nest: &Nest, load: ExprId, [slow, fast]: [Side; 2]) -> bool {
    transpose::fast_var(nest, load, fast.var) == Some(slow.var)
}

fn transposed(nest: &mut Nest, load: ExprId, sides: [Side; 2]) -> ExprId {
    let (own, change) = copied(nest, sides);
    let values = nest.rewrite(&[load], &change);
    tile(nest, values, own, sides, Method::Transpose)
}

/// The same sides with variables of their own, and the change to those.
fn copied<const N: usize>(nest: &mut Nest, sides: [Side; N]) -> ([Side; N], Substitution) {
    let (copies, change) = nest.copy_loops(&sides.map(|side| side.var));
    (std::array::from_fn(|k| Side { var: copies[k], ..sides[k] }), change)
}

/// The real numbers that make up `value`.
fn planes(nest: &mut Nest, value: ExprId) -> Vec<ExprId> {
    if !nest.dtype(value).is_complex() {
        return vec![value];
    }
    [Elementwise::Real, Elementwise::Imag].map(|part| nest.apply(part, &[value])).into()
}

/// Puts `values`, one or the two planes of one, in a tile over `own`, and reads it at `reader`.
fn tile(
    nest: &mut Nest,
    values: Vec<ExprId>,
    own: [Side; 2],
    reader: [Side; 2],
    method: Method,
) -> ExprId {
    let (dtype, count) = (nest.dtype(values[0]), values.len());
    let margin = if method == Method::Transpose { MARGIN } else { 0 };
    let per_line = CACHE_LINE / dtype.size() as i64;
    let pitch = (((own[1].most + margin + per_line - 1) / per_line) | 1) * per_line;
    let [address, read] = [own, reader].map(|sides| {
        let [row, column] =
            sides.map(|x| nest.add_scaled(x.var.into(), &nest.window_start(x.var), -1));
        nest.add_scaled(nest.shifted(&column, margin * (pitch + 1)), &row, pitch)
    });
    let (vars, len) =
        (own.iter().map(|side| side.var).collect(), Size::from((own[0].most + 2 * margin) * pitch));
    let tile = nest.add(Expr::Tile(Tile { vars, values, address, len, method }), dtype);
    let plane = |number| {
        nest.load(Source::Tile(tile, number), Index::clone(&read), Some(Vec::new()), dtype)
    };
    match (0..count).map(plane).collect::<Vec<_>>()[..] {
        [only] => only,
        ref parts => nest.apply(Elementwise::Complex, parts),
    }
}
