//! A split-explicit free surface.
//!
//! Waves on the surface are a hundred times as fast as anything below it, but are two-dimensional. So within each step
//! of the model they take many short forward-backward steps, forced by the depth integral of the other tendencies.
//! The new state is a weighted mean of those around the end of the step, which filters out what the long step cannot
//! resolve. A second mean gives the transport that has moved the surface exactly, so that tracers are conserved
//! (Shchepetkin and McWilliams, 2005).
//!
//! The short steps are linear in the transport, so that is eliminated. Each is one stencil on the elevation, and both
//! means of the transport follow from the gradients of two means of that.

use crate::calculus::horizontal_divergence;
use crate::location::with;
use crate::region::{self, Patch, WHOLE};
use crate::{
    Axis, Center, Condition, Field, Metric, Operand, Options, Reduced, Side, Statistic, Topology,
};
use fusile::{Array, DType, Device, Padding, Result, control};
use std::f64::consts::PI;

/// The short steps are this fraction of the longest that is stable.
const COURANT: f64 = 0.9;

/// More short steps than this mean a mistake in the units, or a cell at a pole.
const MOST_SUBSTEPS: f64 = 1e5;

/// The sea surface of a hydrostatic model, whose pressure it adds to each step of the velocity.
///
/// ```
/// use fusile_fields::{Center, Dimension, Face, Field, Formula, FreeSurface, Grid};
///
/// let grid = Grid::rectilinear([Dimension::periodic(32, 0.0..1e5), Dimension::flat(), Dimension::bounded(4, -100.0..0.0)])?;
/// let (u, v) = (Field::new(&grid, [Face, Center, Center], 0)?, Field::new(&grid, [Center, Face, Center], 0)?);
/// let surface = FreeSurface::new(&u, &v, 9.81, 600.0)?;
/// surface.elevation().set(Formula::new(|[x, _, _]| (x * (std::f64::consts::TAU / 1e5)).sin()))?;
/// surface.step([0.0, 0.0], 600.0)?;
/// assert!(u.values()?.max(..).item::<f64>() > 0.1);
/// assert!(surface.elevation().average(..)?.values()?.item::<f64>().abs() < 1e-15);
/// # Ok::<(), fusile::Error>(())
/// ```
pub struct FreeSurface {
    velocity: [Field; 2],
    gravity: f64,
    longest_step: f64,
    /// How many short steps make a long one.
    substeps: usize,
    /// For each short step, the weights of the elevation before it in the two means.
    weights: [Array; 2],
    /// When the forcing acts on the second mean of the transport, as a fraction of the step.
    lag: f64,
    depths: [Field; 2],
    /// Along each axis, how strongly a column is tied to its neighbours below and above.
    couplings: Vec<(Axis, [Array; 2])>,
    elevation: Field,
    /// How fast it rose in the last step.
    rise: Field,
    /// What the velocity lacked of the flow that moved it.
    shortfalls: [Field; 2],
    transport: [Field; 3],
}

const HORIZONTAL: [Axis; 2] = [Axis::X, Axis::Y];

fn both<T>([a, b]: [Result<T>; 2]) -> Result<[T; 2]> {
    Ok([a?, b?])
}

impl FreeSurface {
    /// A level surface over the stored velocities `u` and `v`, for steps no longer than `longest_step`.
    pub fn new(u: &Field, v: &Field, gravity: f64, longest_step: f64) -> Result<FreeSurface> {
        let (grid, velocity) = (u.grid(), [u.clone(), v.clone()]);
        velocity
            .iter()
            .zip(HORIZONTAL)
            .try_for_each(|(x, k)| x.check_velocity("FreeSurface", grid, k))?;
        if grid[Axis::Z].topology() != Topology::Bounded || grid.has_ceilings() {
            fail!(Value, "FreeSurface: needs a bounded z, and no water under land");
        }
        if !(gravity > 0.0 && longest_step > 0.0) {
            fail!(
                Value,
                "FreeSurface: gravity and the step must be positive, unlike {gravity} and {longest_step}"
            );
        }
        let surface = |name| Field::with(grid, [Center, Center, Reduced], 0, Options::named(name));
        let (elevation, rise) = (surface("elevation")?, surface("rise")?);
        let depths = both(velocity.each_ref().map(|x| {
            let depth = x.is_open().integral(Axis::Z)?;
            Field::new(grid, depth.location(), depth)
        }))?;
        let shortfalls = both(depths.each_ref().map(|x| Field::new(grid, x.location(), 0)))?;

        let varying = depths.iter().zip(HORIZONTAL).filter(|(_, axis)| elevation.varies(*axis));
        let couplings = varying
            .map(|(depth, axis)| Ok((axis, couplings(depth, axis)?)))
            .collect::<Result<Vec<_>>>()?;
        let mut all = couplings.iter().flat_map(|(_, pair)| pair);
        let stiffness = all.try_fold(grid.scalar(0.0), |sum, x| sum.try_add(x))?;
        let stiffness = Field::holding_part(grid, elevation.location(), WHOLE, &stiffness)?
            .reduce(Statistic::Max, ..)?
            .values()?;
        // By Gershgorin's theorem no wave is faster than twice this, and a step is stable for two radians.
        let frequency = (gravity
            * stiffness.try_to_device(Device::Cpu)?.astype(DType::Float64).try_item::<f64>()?
            / 2.0)
            .sqrt();
        let substeps = (longest_step * frequency / COURANT).ceil().max(2.0);
        if substeps > MOST_SUBSTEPS {
            fail!(
                Value,
                "FreeSurface: a step of {longest_step} would take {substeps:e} short ones in the narrowest cells"
            );
        }
        let [first, second] = means(substeps as usize);

        let [x, y] = [0, 1].map(|at| &velocity[at] + &shortfalls[at]);
        let lid = Options::default().wall(Axis::Z, Side::High, Condition::normal_flow(0));
        let z =
            (-horizontal_divergence(&x, &y)?).cumulative_integral(Axis::Z, false)?.computed(lid)?;
        Ok(FreeSurface {
            velocity,
            gravity,
            longest_step,
            substeps: substeps as usize,
            lag: second.iter().sum(),
            weights: both([first, second].map(|weights| grid.array(&[weights.len()], &weights)))?,
            depths,
            couplings,
            elevation,
            rise,
            shortfalls,
            transport: [x, y, z],
        })
    }

    /// The height of the surface above the top of the grid, as a stored field. It is all that a restart needs.
    pub fn elevation(&self) -> &Field {
        &self.elevation
    }

    /// How many short steps it takes in each step.
    pub fn substeps(&self) -> usize {
        self.weights[0].len()
    }

    /// The flow `[u, v, w]` that has moved the surface in the last step, and so must carry the tracers in that step.
    /// None of it crosses the top: the cells there [stretch](Self::stretch) instead.
    pub fn transport(&self) -> &[Field; 3] {
        &self.transport
    }

    /// Each cell's volume under the present surface, over that at rest. The integral of a tracer times this is conserved.
    pub fn stretch(&self) -> Field {
        1.0 + self.in_top_cells(&self.elevation)
    }

    /// The rate at which a `tracer` changes in the last step, given the `tendency` that it would have if no cell stretched.
    pub fn corrected(&self, tracer: &Field, tendency: &Field) -> Result<Field> {
        [tracer, tendency]
            .iter()
            .try_for_each(|x| x.check_grid("corrected", self.elevation.grid()))?;
        let dilution = tracer * self.in_top_cells(&self.rise);
        ((tendency.at(tracer.location())? - dilution) / self.stretch())
            .interpolate(tracer.location())
    }

    /// Advances the surface and the velocities by `dt`, given their `tendencies` from everything but its slope.
    pub fn step(&self, tendencies: [impl Into<Operand>; 2], dt: impl Into<Operand>) -> Result<()> {
        let (grid, eta, [u, v]) = (self.elevation.grid(), &self.elevation, &self.velocity);
        let dt = dt.into().place(grid, [Reduced; 3], &WHOLE)?.values()?.try_reshape([0; 0])?;
        let (longest, is_short) = (self.longest_step, dt.try_less_equal(self.longest_step)?);
        control::require(&is_short.try_logical_and(dt.try_greater(0)?)?, [&dt], move |[dt]| {
            format!(
                "FreeSurface: a step must be positive and at most the longest step, {longest}, unlike {dt}"
            )
        })?;
        let transports = || both([u, v].map(|x| x.integral(Axis::Z)?.snapshot()));

        let old = transports()?;
        let forced = self.velocity.iter().zip(tendencies).map(|(x, tendency)| {
            let tendency = tendency.into().place(grid, x.location(), &WHOLE)?;
            tendency.check_grid("step", grid)?;
            x.prepare(x + tendency.at(x.location())? * &dt)
        });
        // Each tendency reads both components, so neither is set before both are known.
        for (x, values) in self.velocity.iter().zip(forced.collect::<Result<Vec<_>>>()?) {
            x.store().expect("it was checked").replace(&values)?;
        }
        let new = transports()?;
        let pushes = [0, 1].map(|at| &new[at] - &old[at]);
        let [pressure, moving] = self.oscillate(&old, &pushes, &dt)?;

        let mut flows = Vec::new();
        for (at, axis) in HORIZONTAL.into_iter().enumerate() {
            let (x, depth) = (&self.velocity[at], &self.depths[at]);
            let impulse = |height: &Field| {
                Ok::<_, fusile::Error>(height.derivative(axis)? * dt.try_mul(self.gravity)?)
            };
            let flow =
                (&old[at] + self.lag * &pushes[at] - depth * impulse(&moving)?).snapshot()?;
            x.set(x - impulse(&pressure)?)?;
            // That push is the same at every depth, so the new transport needs no integral, but on an outflow.
            self.shortfalls[at].set((&flow - &new[at]) / depth + impulse(&pressure)?)?;
            for (face, _) in x.outlets(axis) {
                let shortfall = (&flow - x.integral(Axis::Z)?) / depth;
                self.shortfalls[at].window(axis, face..face + 1)?.set(shortfall)?;
            }
            flows.push(flow);
        }
        self.rise.set(-horizontal_divergence(&flows[0], &flows[1])?)?;
        eta.set(eta + &self.rise * &dt)
    }

    /// The two means of the elevation over the short steps, given the `transports` at the start and what the
    /// tendencies alone add to them in `dt`.
    fn oscillate(
        &self,
        transports: &[Field; 2],
        pushes: &[Field; 2],
        dt: &Array,
    ) -> Result<[Field; 2]> {
        let (grid, location) = (self.elevation.grid(), self.elevation.location());
        let field = |values: &Array| Field::holding_part(grid, location, WHOLE, values);
        let short = dt.try_div(self.substeps as f64)?;
        let convergence =
            |[x, y]: &[Field; 2]| horizontal_divergence(x, y)?.part()?.try_mul(short.try_neg()?);
        let forcing = convergence(pushes)?.try_div(self.substeps as f64)?;
        let restoring = short.try_pow(2)?.try_mul(self.gravity)?;
        let zeros = forcing.try_mul(0.0)?;

        let ([.., first, second], []) = control::try_scan(
            |[height, change, first, second], [a, b]| {
                let change = change
                    .try_add(&forcing)?
                    .try_add(self.curvature(&height)?.try_mul(&restoring)?)?;
                let [first, second] =
                    [first.try_add(height.try_mul(a)?)?, second.try_add(height.try_mul(b)?)?];
                Ok(([height.try_add(&change)?, change, first, second], []))
            },
            [self.elevation.part()?, convergence(transports)?, zeros.clone(), zeros],
            self.weights.each_ref(),
        )?;
        Ok([field(&first)?, field(&second)?])
    }

    /// The divergence of the depth times the slope of `height`. The couplings are zero on shores and walls, so it needs
    /// no test for land, and whatever is beyond a wall will do.
    fn curvature(&self, height: &Array) -> Result<Array> {
        let (grid, own) = (self.elevation.grid(), self.elevation.part_indices());
        let heights = self.elevation.dealer().with_sides(
            Patch { array: height.clone(), region: own.clone() },
            &self.elevation.indices(),
        )?;
        let mut sum = grid.scalar(0.0);
        for (axis, couplings) in &self.couplings {
            let wide = with(own.clone(), *axis, own[*axis].start - 1..own[*axis].end + 1);
            let pieces = heights.iter().filter(|piece| region::contains(&wide, &piece.region));
            let there =
                pieces.fold(own.clone(), |there, piece| region::around(&there, &piece.region));
            let heights = Patch::joined(&heights, &there)?.padded(&wide, [Padding::Wrap; 3])?;
            for (step, coupling) in [-1, 1].into_iter().zip(couplings) {
                let neighbour = heights.along(*axis, region::moved(&own[*axis], step)).array;
                sum = sum.try_add(neighbour.try_sub(height)?.try_mul(coupling)?)?;
            }
        }
        Ok(sum)
    }

    /// `height` as a fraction of the top cells', and 0 in all others.
    fn in_top_cells(&self, height: &Field) -> Field {
        let cells = Field::blank(height.grid(), [Center; 3], WHOLE);
        let top = height.grid()[Axis::Z].cells() as isize - 1;
        cells
            .is_within(Axis::Z, top..top + 1)
            .choose(height / cells.metric(Metric::Spacing(Axis::Z)), 0)
    }
}

/// What a unit step in the surface to each side along `axis` adds to a column's curvature, given the `depth` between them.
fn couplings(depth: &Field, axis: Axis) -> Result<[Array; 2]> {
    let (cells, columns) = (&depth.grid()[axis], [Center, Center, Reduced]);
    let across = Metric::Spacing(axis.across());
    let mut conductance = depth * (depth.metric(across) / Metric::Spacing(axis));
    if cells.topology() == Topology::Bounded {
        conductance = depth.is_within(axis, 1..cells.cells() as isize).choose(conductance, 0);
    }
    let side = |step| {
        (conductance.shifted(with([0; 3], axis, step), columns)? / Metric::Area(Axis::Z)).part()
    };
    let sides = both([0, 1].map(side))?;
    fusile::try_eval(&sides).map(|()| sides)
}

/// The weights of the two means. The filter is a Hann window, as wide as the step and centred on its end. A mean of the
/// transport is a mean of sums of slopes, so each slope has the weight of all that comes after it.
fn means(substeps: usize) -> [Vec<f64>; 2] {
    let (count, n) = (substeps + (substeps - 1) / 2, substeps as f64);
    let hann =
        |step: usize| (PI * (step as f64 / n - 1.0)).cos().powi(2) * f64::from(2 * step > substeps);
    let total: f64 = (1..=count).map(hann).sum();
    let from_here_on = |weights: &[f64]| -> Vec<f64> {
        let mut tails: Vec<f64> = weights
            .iter()
            .rev()
            .scan(0.0, |sum, x| {
                *sum += x / n;
                Some(*sum)
            })
            .collect();
        tails.reverse();
        tails
    };
    let first = from_here_on(&(1..=count).map(|step| hann(step) / total).collect::<Vec<_>>());
    let second = from_here_on(&first);
    [first, second]
}
