//! The graph of fields and expressions.
//!
//! A field is a node of this small graph, whose leaves hold arrays and can be set. Its location and its
//! window are settled when it is built. Asking for its values [lowers](crate::lower) the graph to array
//! operations, so fields have no compiler of their own.

use crate::advection::Reconstruction;
use crate::fold::Fold;
use crate::grid::Measure;
use crate::grid::chart::{Chart, Footprint};
use crate::operand::Formula;
use crate::region::{self, Region, Span, WHOLE, Window};
use crate::storage::{Store, WholeFunction};
use crate::{Axis, Grid, Location, Operation};
use fusile::ranks::label;
use fusile::{Array, Result};
use rustc_hash::FxHashSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Values at one location in each of a grid's cells: stored ones, or an expression of other fields.
///
/// A field is a handle. Its clones share its storage, and an expression reads what its fields hold
/// at the time when its [values](Self::values) are asked for, so it can be built once and used at
/// every step.
///
/// ```
/// use fusile::array;
/// use fusile_fields::{Center, Dimension, Field, Grid, dx};
///
/// let grid = Grid::rectilinear([Dimension::periodic(3, 0.0..3.0), Dimension::flat(), Dimension::flat()])?;
/// let c = Field::new(&grid, [Center; 3], 0.0)?;
/// let slope = dx(&c);
/// c.set(array![1.0, 2.0, 4.0])?;
/// assert_eq!(slope.values()?.to_vec::<f64>(), [-3.0, 1.0, 2.0]);
/// # Ok::<(), fusile::Error>(())
/// ```
#[derive(Clone)]
pub struct Field(pub(crate) Arc<Node>);

pub(crate) struct Node {
    /// Greater than its operands'.
    pub id: u64,
    pub kind: Kind,
    pub grid: Grid,
    pub location: [Location; 3],
    pub window: Window,
    /// Those of its [`Footprint`], if there is land.
    cells: Window,
    /// Whether a condition at a shore puts something else than a mirror image behind it.
    pub has_ghosts: bool,
    pub operands: Vec<Field>,
    /// On a split grid, a hash of what it is, by which ranks check that they compute the same.
    pub digest: u64,
}

pub(crate) enum Kind {
    /// An array with no axes.
    Constant(Array),
    /// Its operands are the data of its walls, and last of all what it is computed from, if it is.
    Stored(Box<Store>),
    /// Its operands are the formula's parameters. Unless it is pinned, it moves with its user.
    Sampled {
        formula: Formula,
        is_pinned: bool,
    },
    Measure(Measure),
    Chart(Chart),
    /// Whether the index along an axis is one of these.
    Within(Axis, Span),
    /// A function of operands that are at its own location. If it `chains`, the same operation
    /// with it on the left adds a term to it.
    Apply {
        operation: Operation,
        chains: bool,
    },
    /// Unless it is pinned, nobody asked for it, and it goes when its user moves. Like a difference, it
    /// may have [ghosts](Field::ghosts) as further operands.
    Interpolate {
        is_pinned: bool,
    },
    Difference {
        axis: Axis,
        is_derivative: bool,
    },
    /// The values between the first operand's, from upwind of the second.
    Reconstruct(Reconstruction),
    /// The operand, at these offsets from each of its own indices.
    Shift([isize; 3]),
    /// The operand, at one index of an axis.
    Section(Axis, isize),
    Window,
    Fold(Fold, [bool; 3]),
    Cumulate {
        axis: Axis,
        is_reversed: bool,
    },
    /// A function of its operands' whole arrays.
    Whole(WholeFunction),
}

impl Kind {
    /// A hash of all in it that is no array and no function.
    fn digest(&self) -> u64 {
        let details = match self {
            Kind::Stored(store) => label((&store.name, &store.walls)),
            Kind::Sampled { formula, .. } => label(formula.metric()),
            Kind::Measure(measure) => label(measure),
            Kind::Chart(chart) => label(chart),
            Kind::Within(axis, span) => label((axis, span)),
            Kind::Apply { operation, .. } => label(operation.name()),
            Kind::Difference { axis, is_derivative } => label((axis, is_derivative)),
            Kind::Reconstruct(stencil) => label((stencil.scheme, stencil.axis)),
            Kind::Shift(offsets) => label(offsets),
            Kind::Section(axis, index) => label((axis, index)),
            Kind::Fold(fold, axes) => label((fold, axes)),
            Kind::Cumulate { axis, is_reversed } => label((axis, is_reversed)),
            Kind::Constant(_) | Kind::Interpolate { .. } | Kind::Window | Kind::Whole(_) => 0,
        };
        label((std::mem::discriminant(self), details))
    }
}

/// A number that is greater than all before it.
fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

impl Field {
    /// The grid that it is on.
    pub fn grid(&self) -> &Grid {
        &self.0.grid
    }

    /// Where its points lie along each axis.
    pub fn location(&self) -> [Location; 3] {
        self.0.location
    }

    /// The whole-grid indices of its points along each axis.
    pub fn indices(&self) -> [Range<isize>; 3] {
        Axis::ALL.map(|axis| self.0.window[axis].clone().unwrap_or_else(|| self.interior(axis)))
    }

    /// The indices of the points that this rank holds, which unless its grid is [split](Grid::split) are all.
    pub fn part_indices(&self) -> [Range<isize>; 3] {
        self.dealer().part(&self.indices())
    }

    /// How many points it has along each axis.
    pub fn shape(&self) -> [usize; 3] {
        region::shape(&self.indices())
    }

    /// The name that it was stored under.
    pub fn name(&self) -> Option<&str> {
        self.store()?.name.as_deref()
    }

    pub(crate) fn node(
        kind: Kind,
        grid: &Grid,
        location: [Location; 3],
        window: Window,
        operands: Vec<Field>,
    ) -> Field {
        let cells = match grid.has_land() {
            true => crate::shore::cells_behind(&kind, location, &operands),
            false => WHOLE,
        };
        Field::build(kind, grid, Footprint { location, cells }, window, operands)
    }

    /// A node that has the same points as this one.
    pub(crate) fn beside(&self, kind: Kind, operands: Vec<Field>) -> Field {
        Field::build(kind, self.grid(), self.footprint(), self.0.window.clone(), operands)
    }

    fn build(
        kind: Kind,
        grid: &Grid,
        Footprint { location, cells }: Footprint,
        window: Window,
        operands: Vec<Field>,
    ) -> Field {
        let window = Axis::ALL
            .map(|axis| window[axis].clone().filter(|_| grid.varies(axis, location[axis])));
        let has_ghosts = match &kind {
            Kind::Stored(store) => store.shores.have_ghosts(),
            _ => operands.iter().any(|operand| operand.0.has_ghosts),
        };
        let (id, grid) = (next_id(), grid.clone());
        let mut digest = 0;
        if grid.is_split() {
            digest = label((grid.digest(), kind.digest(), location, &window));
            operands.iter().for_each(|operand| digest = label((digest, operand.0.digest)));
        }
        Field(Arc::new(Node {
            id,
            kind,
            grid,
            location,
            window,
            cells,
            has_ghosts,
            operands,
            digest,
        }))
    }

    /// This new node, told apart by `mark` from others that are made alike.
    pub(crate) fn marked(mut self, mark: u64) -> Field {
        let node = Arc::get_mut(&mut self.0).expect("it is new");
        node.digest = label((node.digest, mark));
        self
    }

    pub(crate) fn footprint(&self) -> Footprint {
        Footprint { location: self.location(), cells: self.0.cells.clone() }
    }

    /// A node whose only operand is this one.
    pub(crate) fn then(&self, kind: Kind, location: [Location; 3], window: Window) -> Field {
        Field::node(kind, self.grid(), location, window, vec![self.clone()])
    }

    pub(crate) fn constant(grid: &Grid, value: Array) -> Field {
        Field::node(Kind::Constant(value), grid, [Location::Reduced; 3], WHOLE, Vec::new())
    }

    pub(crate) fn store(&self) -> Option<&Store> {
        match &self.0.kind {
            Kind::Stored(store) => Some(store),
            _ => None,
        }
    }

    pub(crate) fn varies(&self, axis: Axis) -> bool {
        self.grid().varies(axis, self.0.location[axis])
    }

    /// All the points along `axis` but those of the halo, whatever its window.
    pub(crate) fn interior(&self, axis: Axis) -> Span {
        0..self.grid()[axis].points(self.0.location[axis]) as isize
    }

    /// Its points that a reader of `region` sees: any index reads the one of an axis that has no more.
    pub(crate) fn seen_from(&self, region: &Region) -> Region {
        Axis::ALL.map(|axis| if self.varies(axis) { region[axis].clone() } else { 0..1 })
    }

    pub(crate) fn check_grid(&self, operation: &str, grid: &Grid) -> Result<()> {
        if self.grid() != grid {
            fail!(
                Value,
                "{operation}: the fields are on different grids: {grid:?} and {:?}",
                self.grid()
            );
        }
        Ok(())
    }

    /// It and all that `children` leads to, each once, and each after its children.
    pub(crate) fn walk<'a, I>(&'a self, mut children: impl FnMut(&'a Field) -> I) -> Vec<&'a Field>
    where
        I: IntoIterator<Item = &'a Field>,
    {
        let (mut found, mut seen, mut next) = (vec![self], FxHashSet::default(), 0);
        while let Some(&field) = found.get(next) {
            found.extend(children(field).into_iter().filter(|child| seen.insert(child.0.id)));
            next += 1;
        }
        found.sort_unstable_by_key(|field| field.0.id);
        found
    }

    /// What an error calls it.
    pub(crate) fn title(&self) -> String {
        match self.name() {
            Some(name) => format!("the field '{name}'"),
            None => format!("the field at {:?}", self.location()),
        }
    }
}

/// A loop, so that a long chain cannot overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = std::mem::take(&mut self.operands);
        while let Some(field) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(field.0) {
                orphans.append(&mut node.operands);
            }
        }
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.store() {
            Some(store) if store.is_computed() => "computed",
            Some(_) => "stored",
            None => "expression",
        };
        let name = self.name().map(|name| format!("'{name}', ")).unwrap_or_default();
        write!(f, "Field({name}{kind} at {:?} over {:?})", self.location(), self.indices())
    }
}
