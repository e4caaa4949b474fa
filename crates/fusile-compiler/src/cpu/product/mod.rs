//! Blocks matrix products for the caches and the registers, after Goto and van de Geijn, "Anatomy
//! of High-Performance Matrix Multiplication" (2008).
//!
//! A task takes one tile of the result. For each block of the summed axis it [packs](pack) its share
//! of the factors, and adds their product to the tile a [`Patch`] at a time. The rest of the kernel
//! then reads the tile while it is in cache. Unlike in the paper, the summed axis is the inner loop,
//! so no task waits for another and the result is written once.
//!
//! Each element is summed in the order of the summed axis, in blocks of a fixed depth. So its bits
//! do not depend on the tiles, nor on which thread takes them.
//!
//! Products are generated rather than called from a library, so that every dtype, view and cast fuses
//! in. With AVX2 a block is 256 steps deep, and a `float32` patch is 6×16. A long product with few
//! results is [split](super::split) like any fold.

mod pack;

use super::{Context, loops, weight};
use crate::cost;
use crate::nest::{Expr, ExprId, Fold, Method, Nest, Patch, Substitution, Var, VarSet, Vars};
use crate::order::product_depth;
use crate::schedule::products::{factors, matrix_loops, products};
use crate::size::Size;
use fusile_ir::{DType, Elementwise};
use pack::Packer;

const CACHE_LINE: i64 = 64;

/// How much of the summed axis is packed at once.
pub(super) fn depth(context: Context) -> i64 {
    product_depth(context.cpu, context.tuning)
}

/// One side of the result's tiles.
#[derive(Clone, Copy)]
struct Side {
    var: Var,
    /// No tile is longer.
    most: i64,
}

/// Moves each product into a tile. Returns the nests that pack factors for all tasks, which are ready
/// to be emitted.
pub(super) fn tile_products<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let (mut products, earlier_lists) = (products(nest), nest.loop_lists());
    let vars = products.iter().find_map(|&id| matrix_loops(nest, id));
    nest.triangle.take_if(|triangle| Some(*triangle) != vars);
    let Some(vars) = vars else { return Vec::new() };
    products.retain(|&id| factors(nest, id, vars).is_some());
    let patches: Vec<Patch> =
        products.iter().map(|&id| patch(nest, nest.dtype(id), vars, context)).collect();
    let shares = products.iter().all(|&id| is_worth_sharing(nest, id, vars, context));
    let sides = cut(nest, vars, &patches, shares, context);

    let (mut passes, mut change) = (Vec::new(), Substitution::default());
    let mut packer = Packer { nest, context };
    for (&id, &patch) in products.iter().zip(&patches) {
        let (read, pass) =
            through_tile(&mut packer, id, sides, patch, shares.then_some(&mut *partials));
        change.exprs.insert(id, read);
        passes.extend(pass);
    }

    nest.substitute(&change);
    if let Some(count) = loops::short_extent(nest, vars[1]) {
        loops::unroll(nest, vars[1], count);
    }
    // The vectoriser must leave the tiles' loops alone.
    let earlier = VarSet::of(&earlier_lists.into_iter().flatten().collect::<Vars>());
    for mut list in nest.loop_lists().into_iter().skip(1) {
        list.retain(|var| !earlier.contains(*var));
        nest.keep_scalar(&list);
    }
    passes
}

/// Whether the right factor serves many tiles, and is neither trivial to pack nor a burden to hold.
fn is_worth_sharing(nest: &Nest, product: ExprId, vars: [Var; 2], context: Context) -> bool {
    let [_, b] = factors(nest, product, vars).expect("it is a matrix product");
    let is_whole = matches!(nest[product].loops(), &[inner] if nest.window(inner).is_none());
    let (size, others) =
        (nest.reach(nest.free(b)), nest.loops.iter().filter(|&&x| !nest.free(b).contains(x)));
    let rows = others.map(|&var| nest.trips(var)).product::<f64>();
    let tiles = rows / context.tuning.product_tile_rows;
    is_whole
        && nest.free(b).contains(vars[1])
        && nest.trips(vars[1]) > context.tuning.product_tile_rows / 4.0
        && tiles > 1.0
        && (context.tuning.large..=tiles * context.tuning.shared_factor_elements).contains(&size)
}

/// The largest patch whose sums leave enough registers for the factors.
fn patch(nest: &Nest, dtype: DType, [row, column]: [Var; 2], context: Context) -> Patch {
    let (cpu, parts) = (context.cpu, fusile_maths::parts(dtype));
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
fn cut(
    nest: &mut Nest,
    vars: [Var; 2],
    patches: &[Patch],
    shares: bool,
    context: Context,
) -> [Side; 2] {
    let (sizes, height) = (nest.sizes, context.tuning.product_tile_rows);
    // Long rows suit the epilogue's stores. The height matters less if it saves no packing.
    let (longest, halved) = if shares {
        ([height / 2.0, 4.0 * height], [0, 1, 1, 0])
    } else {
        ([height, 2.0 * height], [1, 0, 1, 0])
    };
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
    for side in halved {
        if tiles(lens) < context.tuning.product_tiles {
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

/// A read of a tile that holds `product`. Given `partials`, also the pass that packs its right factor.
fn through_tile<'a>(
    packer: &mut Packer<'_, 'a>,
    product: ExprId,
    sides: [Side; 2],
    patch: Patch,
    partials: Option<&mut Vec<Size>>,
) -> (ExprId, Option<Nest<'a>>) {
    let (nest, width) = (&*packer.nest, patch.columns() as i64);
    let Expr::Fold(fold) = nest[product].clone() else { unreachable!("it is a fold") };
    let factors =
        factors(nest, product, sides.map(|side| side.var)).expect("it is a matrix product");
    let deepest = fold.vars.iter().copied().max_by_key(|&var| nest.trips(var) as u64);
    let deepest = Side { var: deepest.expect("a fold has a loop"), most: depth(packer.context) };

    let ([rows, columns, inner], change) = packer.copied([sides[0], sides[1], deepest]);
    let nest = &mut *packer.nest;
    let mut vars: Vars = fold.vars.iter().copied().filter(|&var| var != deepest.var).collect();
    // The micro-kernel steps through these itself, so no later pass may vectorise or tile them.
    nest.keep_scalar(&vars);
    vars.extend([nest.strip_mine(inner.var, inner.most.into()), inner.var]);
    let [a, b] = nest.rewrite(&factors, &change)[..] else { unreachable!("two were rewritten") };
    let is_direct = nest.trips(columns.var) <= packer.context.tuning.few_patches * width as f64
        && is_streamable(nest, a, inner.var);
    let a = if is_direct { a } else { packer.pack(a, [rows, inner], false) };

    let (mut own, mut pass) = (vec![rows, columns], None);
    let b = match partials {
        None => packer.pack(b, [inner, columns], true),
        Some(partials) => {
            let panels = packer.nest.sizes.div_ceil(packer.nest.extent(columns.var), width);
            own.push(Side { var: packer.nest.new_var(panels, None), most: columns.most / width });
            let (packing, read) =
                packer.share(b, [inner.var, columns.var, own[2].var], width, partials);
            pass = Some(packing);
            read
        }
    };
    let (value, dtype) =
        (packer.nest.apply(Elementwise::Multiply, &[a, b]), packer.nest.dtype(product));
    let fold = packer.nest.add(Expr::Fold(Fold { vars, state: [value][..].into(), ..fold }), dtype);
    let planes = packer.planes(fold);
    (packer.tile(planes, &own, sides, Method::Product(patch)), pass)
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
