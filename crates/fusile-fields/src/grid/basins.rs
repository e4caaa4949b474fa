//! The bodies of water that do not meet, found by flooding from one run of wet cells to the next.

use super::Grid;
use crate::region::Region;
use crate::room::listed;
use crate::{Axis, Center};
use fusile::Result;
use std::collections::VecDeque;
use std::ops::Range;

impl Grid {
    /// The number of the body of water of each of these `cells`, and how many the grid has. Land has the number after
    /// the last.
    pub(crate) fn basins(&self, cells: &Region) -> Result<(Vec<u32>, u32)> {
        let (land, [_, rows, levels]) = (self.land().expect("it has land"), self.size());
        let touch = |a: &Range<usize>, b: &Range<usize>| {
            let wraps = self.inside(Axis::Z, Center, -1).is_some()
                && a.start.min(b.start) == 0
                && a.end.max(b.end) == levels;
            a.end == b.start || b.end == a.start || wraps
        };
        // By a column and a run in it.
        let mut basins =
            listed((0..land.count()).map(|column| vec![None; land.runs(column).count()]))?;
        let mut count = 0;
        for source in (0..land.count())
            .flat_map(|column| (0..land.runs(column).count()).map(move |run| (column, run)))
        {
            if basins[source.0][source.1].is_some() {
                continue;
            }
            basins[source.0][source.1] = Some(count);
            let mut frontier = VecDeque::from([source]);
            while let Some((column, run)) = frontier.pop_front() {
                let (own, _) = land.runs(column).nth(run).expect("it was counted");
                let beside =
                    [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)].into_iter().filter_map(|(i, j)| {
                        let x = self.inside(Axis::X, Center, (column / rows) as isize + i)?;
                        Some(
                            x * rows
                                + self.inside(Axis::Y, Center, (column % rows) as isize + j)?,
                        )
                    });
                for next in beside {
                    for (run, (other, _)) in land.runs(next).enumerate() {
                        let meets = own.start < other.end && other.start < own.end
                            || next == column && touch(&own, &other);
                        if meets && basins[next][run].is_none() {
                            basins[next][run] = Some(count);
                            frontier.push_back((next, run));
                        }
                    }
                }
            }
            count += 1;
        }
        Ok((
            self.painted(cells, count, |(column, run), _| {
                basins[column][run].expect("it was reached")
            })?,
            count,
        ))
    }
}
