//! Implicit vertical diffusion: a tridiagonal system in each column.
//!
//! Cells are thin and convection is strong, so an explicit step would have to be very short.

use crate::boundary::{Rule, Side};
use crate::calculus::outflow;
use crate::halo::Halo;
use crate::location::with;
use crate::region::WHOLE;
use crate::{Axis::Z, Center, Face, Field, Metric, Operand, Topology};
use fusile::kernel::Kernel;
use fusile::{Array, DType, Padding, Result, arguments, s};
use std::sync::LazyLock;

/// Sets a stored `field` to what vertical diffusion makes of it in a time `dt`, by a backward Euler step, which is
/// stable however long it is.
///
/// `diffusivity` is taken at the faces between its points. Conditions at the top, the bottom and the floor hold at the
/// end of the step, but for fluxes, which belong in the [tendency](Field::flux_tendency). Under a free surface, `stretch`
/// is [its own](crate::FreeSurface::stretch).
///
/// ```
/// use fusile::array;
/// use fusile_fields::{Center, Dimension, Field, Grid, diffuse_vertically};
///
/// let column = Grid::rectilinear([Dimension::flat(), Dimension::flat(), Dimension::bounded(2, 0.0..2.0)])?;
/// let heat = Field::new(&column, [Center; 3], array![0.0, 4.0])?;
/// diffuse_vertically(&heat, 0.5, 1.0, None)?;
/// assert!((heat.values()? - array![1.0, 3.0]).abs().max(..).item::<f64>() < 1e-15);
/// # Ok::<(), fusile::Error>(())
/// ```
pub fn diffuse_vertically(
    field: &Field,
    diffusivity: impl Into<Operand>,
    dt: impl Into<Operand>,
    stretch: Option<&Field>,
) -> Result<()> {
    let (grid, location) = (field.grid(), field.location());
    let is_column =
        (grid[Z].topology(), location[Z]) == (Topology::Bounded, Center) && field.0.window == WHOLE;
    let Some(store) = field.store().filter(|store| is_column && !store.is_computed()) else {
        fail!(
            Value,
            "diffuse_vertically: needs a stored, whole field at the centres of a bounded z, unlike {field:?}"
        );
    };
    let faces = Field::blank(grid, with(location, Z, Face), WHOLE);
    let mixing = (faces.bring(diffusivity.into())? * faces.bring(dt.into())?)
        .interpolate(faces.location())?;
    let is_inside = faces.is_within(Z, 1..grid[Z].cells() as isize) & faces.is_open();
    let couplings = is_inside.choose(&mixing * (1.0 / faces.metric(Metric::Spacing(Z))), 0);

    let mut capacity = field.bring(stretch.map_or(1.0.into(), Operand::from))?;
    let mut content = field * &capacity;
    let shores = Side::BOTH.map(|side| store.shores.get(Z, side).map(|(rule, _)| rule));
    if (Halo { field, store }).rules(Z).into_iter().chain(shores).flatten().any(|x| x != Rule::Flux)
    {
        // What the conditions add is linear in the nearest value, so two uniform fields reveal it.
        let gain = |value| outflow(&(field.twin(store, value)?.derivative(Z)? * &mixing), Z);
        let (of_zero, of_one) = (gain(0.0)?, gain(1.0)?);
        (capacity, content) = (capacity + (&of_zero - of_one), content + of_zero);
    }
    let (height, is_wet) = (field.metric(Metric::Spacing(Z)), field.touches_water());
    let masses = is_wet.choose(capacity * &height, 1).lower(&field.indices())?.full()?;
    let loads = is_wet.choose(content * height, 0).lower(&field.indices())?.full()?;
    let couplings = couplings.lower(&faces.indices())?.full()?;

    let by_level = |x: Array| {
        x.try_move_axes(2, 0)?
            .try_reshape([x.shape()[2] as isize, -1])?
            .try_to_device(grid.device())
    };
    let solution = solve([by_level(masses)?, by_level(couplings)?, by_level(loads)?])?;
    let [x, y, z] = crate::region::shape(&field.part_indices());
    field.set(Operand::part(&solution.try_reshape([z, x, y])?.try_move_axes(0, 2)?))
}

/// The `x` for which each level's mass times `x`, plus its couplings times the differences from its neighbours, is
/// its load. The arrays are by level and then by column, and the first and last couplings are zero.
fn solve(system: [Array; 3]) -> Result<Array> {
    let run = |[mut masses, couplings, mut x]: [Array; 3]| {
        let kernel = &KERNELS[usize::from(x.dtype() == DType::Float64)];
        kernel.try_run(arguments![&mut masses, &couplings, &mut x])?;
        Ok([x])
    };
    // The system is symmetric, so a cotangent goes back through the same one.
    let back = |[masses, couplings, _]: [Array; 3], [x]: [Array; 1], [cotangent]: [Array; 1]| {
        let adjoint = solve([masses, couplings, cotangent])?;
        let rise = |x: &Array| x.slice(s![1..]).try_sub(x.slice(s![..-1]));
        let strain = rise(&adjoint)?
            .try_mul(rise(&x)?)?
            .try_pad(&[(1, 1), (0, 0)], Padding::Constant(0.into()))?;
        Ok([adjoint.try_mul(x)?.try_neg()?, strain.try_neg()?, adjoint])
    };
    let [x] = fusile::try_custom_vjp(run, back, system.each_ref())?;
    Ok(x)
}

static KERNELS: LazyLock<[Kernel; 2]> =
    LazyLock::new(|| [DType::Float32, DType::Float64].map(kernel));

/// Thomas's algorithm. It carries what is left of each pivot beyond its coupling, so that it subtracts nothing, and
/// conserves to rounding however strong the mixing is.
fn kernel(dtype: DType) -> Kernel {
    Kernel::new("vertical diffusion", |k| {
        let [masses, couplings, x] =
            ["masses", "couplings", "x"].map(|name| k.array(name, dtype, 2));
        let ([column], levels) = (k.parallel([x.extent(1)]), x.extent(0));
        let [kept, carried] = [(); 2].map(|_| k.local(Array::scalar(0f32).astype(dtype)));
        k.for_(0, &levels, |level| {
            let (at, next) = ([&level, &column], &level + 1);
            let (below, above) = (couplings.load(at), couplings.load([&next, &column]));
            let surplus = masses.load(at) + &below * kept.get();
            let inverse = 1 / (&surplus + &above);
            kept.set(surplus * &inverse);
            carried.set((x.load(at) + below * carried.get()) * &inverse);
            masses.store(at, above * inverse);
            x.store(at, carried.get());
        });
        k.for_step(&levels - 2, -1, -1, |level| {
            let at = [&level, &column];
            carried.set(x.load(at) + masses.load(at) * carried.get());
            x.store(at, carried.get());
        });
    })
}
