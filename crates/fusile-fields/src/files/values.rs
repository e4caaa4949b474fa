//! A field's values at one moment, as a file holds them: indexed `[z, y, x]`, and NaN inside land.

use crate::region::{self, Patch, Region, WHOLE};
use crate::{Axis, Center, Field, Grid};
use fusile::Result;
use fusile::internal::{Snapshot, row_major};
use std::ops::Range;

/// The first rank takes about so many points of the others' at a time.
const SLAB_POINTS: usize = 1 << 20;

/// This rank's part of them.
pub struct Values {
    field: Field,
    own: Patch,
}

impl Values {
    pub fn of(field: &Field) -> Result<Values> {
        let (grid, mut array) = (field.grid(), field.part()?.astype(field.grid().dtype()));
        if grid.has_land() {
            array = fusile::try_where(field.touches_water().part()?, array, grid.scalar(f64::NAN))?;
        }
        Ok(Values { field: field.clone(), own: Patch { array, region: field.part_indices() } })
    }

    /// The wet fractions of the cells of `grid`, which has land.
    pub fn of_water(grid: &Grid) -> Result<Values> {
        let field = Field::blank(grid, [Center; 3], WHOLE);
        let region = field.part_indices();
        Ok(Values { own: Patch { array: grid.water_over(&region)?, region }, field })
    }

    /// Computes `all` together.
    pub fn evaluate<'a>(all: impl IntoIterator<Item = &'a Values>) -> Result<()> {
        fusile::try_eval(&Vec::from_iter(all.into_iter().map(|values| &values.own.array)))
    }

    /// All of them in order, a slab at a time. Every rank goes through these, and only the first's are not empty.
    pub fn slabs(&self) -> impl Iterator<Item = Result<Snapshot>> {
        let [x, y, z] = self.field.indices();
        let rows = (SLAB_POINTS / x.len()).clamp(1, y.len());
        let levels = if rows < y.len() { 1 } else { (SLAB_POINTS / x.len() / rows).max(1) };
        let pieces = |span: Range<isize>, len: usize| {
            span.clone().step_by(len).map(move |at| at..span.end.min(at + len as isize))
        };
        let slabs = pieces(z, levels).flat_map(move |z| {
            let x = x.clone();
            pieces(y.clone(), rows).map(move |y| [x.clone(), y, z.clone()])
        });
        slabs.map(|slab| {
            self.fetch(|rank| if rank == 0 { slab.clone() } else { [0..0, 0..0, 0..0] })
        })
    }

    /// The whole chunks of this `shape` that start in this rank's part, and where they lie along the file's dimensions.
    /// Of copies, the first rank's counts.
    pub fn chunks(&self, shape: &[usize]) -> Result<Option<(Vec<Range<usize>>, Snapshot)>> {
        let (dealer, all) = (self.field.dealer(), self.field.indices());
        let dimensions =
            Vec::from_iter(Axis::ALL.into_iter().rev().filter(|&axis| self.field.varies(axis)));
        let wanted = |rank| {
            let mut part = dealer.part_of(rank, &all);
            for (&axis, &len) in dimensions.iter().zip(shape) {
                let edge = |index: isize| {
                    all[axis].start
                        + (index.abs_diff(all[axis].start).next_multiple_of(len)) as isize
                };
                part[axis] =
                    region::overlap(&(edge(part[axis].start)..edge(part[axis].end)), &all[axis]);
            }
            let is_copy =
                Axis::ALL.into_iter().any(|k| !dealer.divides(k) && dealer.grid.place(rank, k) > 0);
            if is_copy { [0..0, 0..0, 0..0] } else { part }
        };
        let (own, snapshot) = (wanted(dealer.grid.rank()), self.fetch(wanted)?);
        let in_file = |&axis: &Axis| {
            own[axis].start.abs_diff(all[axis].start)..own[axis].end.abs_diff(all[axis].start)
        };
        Ok((!region::is_empty(&own)).then(|| (dimensions.iter().map(in_file).collect(), snapshot)))
    }

    fn fetch(&self, wanted: impl Fn(usize) -> Region) -> Result<Snapshot> {
        row_major(&self.field.dealer().fetch(&self.own, &self.field.indices(), wanted)?.full()?.t())
    }
}
