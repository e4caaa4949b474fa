//! The water in each column of cells, as the levels at which it changes.
//!
//! Every rank has all of a grid's land, since a stencil may reach anywhere. So this takes memory for each column, and
//! not for each cell.

use crate::room::list_for;
use fusile::Result;
use std::hash::{Hash, Hasher};
use std::ops::Range;

/// The wet fraction of each cell's height.
#[derive(PartialEq)]
pub struct Columns {
    levels: usize,
    /// Where the changes of each column start, in row-major order, and where the last one's end.
    starts: Vec<usize>,
    /// A level, and the fraction from there up. Below a column's first there is land.
    changes: Vec<(u32, f64)>,
    pub has_partial_cells: bool,
}

// Fractions are never NaN, and this lets grids that share their land compare it by address.
impl Eq for Columns {}

impl Hash for Columns {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.starts.hash(state);
        self.changes.iter().for_each(|&(level, fraction)| (level, fraction.to_bits()).hash(state));
    }
}

impl Columns {
    /// None yet, with room for `count` of so many `levels`.
    pub fn new(count: usize, levels: usize) -> Result<Columns> {
        let mut starts = list_for(count.saturating_add(1))?;
        starts.push(0);
        Ok(Columns { levels, starts, changes: Vec::new(), has_partial_cells: false })
    }

    /// Adds the column that has these `fractions`, from the bottom.
    pub fn push(&mut self, fractions: impl Iterator<Item = f64>) {
        let mut below = 0.0;
        for (level, fraction) in (0..).zip(fractions) {
            if fraction != std::mem::replace(&mut below, fraction) {
                self.changes.push((level, fraction));
                self.has_partial_cells |= 0.0 < fraction && fraction < 1.0;
            }
        }
        self.starts.push(self.changes.len());
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The runs of levels in `column` that have one fraction above zero, from the bottom.
    pub fn runs(&self, column: usize) -> impl Iterator<Item = (Range<usize>, f64)> {
        let changes = &self.changes[self.starts[column]..self.starts[column + 1]];
        let ends = changes.iter().skip(1).map(|change| change.0 as usize).chain([self.levels]);
        changes
            .iter()
            .zip(ends)
            .filter(|x| x.0.1 > 0.0)
            .map(|(&(start, fraction), end)| (start as usize..end, fraction))
    }

    /// The fraction at one `level` of `column`.
    pub fn fraction(&self, column: usize, level: usize) -> f64 {
        self.runs(column).find(|run| run.0.contains(&level)).map_or(0.0, |run| run.1)
    }

    /// The runs of every column.
    pub fn all_runs(&self) -> impl Iterator<Item = (Range<usize>, f64)> {
        (0..self.count()).flat_map(|column| self.runs(column))
    }

    pub fn dry_cells(&self) -> usize {
        self.count() * self.levels - self.all_runs().map(|run| run.0.len()).sum::<usize>()
    }

    /// Whether there is land above any water.
    pub fn has_ceilings(&self) -> bool {
        self.changes.iter().any(|change| change.1 == 0.0)
    }
}
