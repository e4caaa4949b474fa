//! Works out which elements each iteration of a user's kernel can reach.
//!
//! It runs at each launch, with the real shapes and scalars, so `out[i * m + j]` is as plain to it as
//! `out[i, j]`. From the [ranges](affine) of the indices it learns which accesses need no check,
//! that no two iterations store to one element, and which loads might meet another iteration's store.

mod affine;
mod ranges;

pub use affine::Affine;

use affine::Space;
use fusile_ir::program::{Action, Program, Site, ValueId};
use fusile_ir::{AxisSet, Scalar};
use ranges::{Ranges, constants};
use smallvec::SmallVec;

/// What a launch gives a parameter.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// A value of its dtype.
    Scalar(Scalar),
    /// An array of this shape. A scalar that is not known until the kernel runs is one with no axes.
    Array(&'a [usize]),
}

impl<'a> Given<'a> {
    /// Its value, if it is a scalar.
    pub fn scalar(self) -> Option<Scalar> {
        if let Given::Scalar(value) = self { Some(value) } else { None }
    }

    /// Its shape.
    pub fn shape(self) -> &'a [usize] {
        if let Given::Array(shape) = self { shape } else { &[] }
    }
}

/// Which version of an array a load reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Version {
    /// As it was before the launch.
    Old,
    /// As the launch is writing it. No other iteration stores to the element.
    New,
    /// The new one within the iteration's [region](ArrayUse::region), and the old one elsewhere.
    Either,
}

/// What a launch does to one parameter.
#[derive(Clone, Debug, Default)]
pub struct ArrayUse {
    /// Whether several iterations may combine values into one element.
    pub is_shared: bool,
    /// Whether it stores to every element, and loads none.
    pub is_replaced: bool,
    /// Along each axis, where an iteration's stores lie. Unless it is shared, no two regions meet.
    pub region: SmallVec<[Affine; 2]>,
}

/// What is known of one site.
#[derive(Clone, Debug)]
pub struct SiteUse {
    /// The axes along which it may be out of range.
    pub doubtful: AxisSet,
    /// What it reaches.
    pub version: Version,
    /// Where it is along each axis, if it is in range.
    pub indices: SmallVec<[Affine; 2]>,
}

/// What a launch reaches.
#[derive(Clone, Debug)]
pub struct Footprint {
    /// Of the parallel loop. If one is 0, the rest of the footprint is empty.
    pub extents: SmallVec<[i64; 3]>,
    /// For each parameter.
    pub arrays: Vec<ArrayUse>,
    /// For each site.
    pub sites: Vec<SiteUse>,
}

/// Why a launch is refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// Iterations that differ along an axis of the parallel loop may store to one element.
    Race {
        /// The array's parameter.
        array: usize,
        /// The axis.
        axis: usize,
    },
    /// The iterations cannot be counted.
    TooManyIterations,
    /// Their number follows from a scalar that is not known.
    UnknownExtent,
}

impl Footprint {
    /// Of a launch of `program` with these arguments.
    pub fn of(program: &Program, given: &[Given]) -> Result<Footprint, Refusal> {
        let constants = constants(program, given);
        let extent = |&id: &ValueId| Some((constants[id]?.parts()[0] as i64).max(0));
        let extents: Option<SmallVec<[i64; 3]>> = program.extents.iter().map(extent).collect();
        let extents = extents.ok_or(Refusal::UnknownExtent)?;
        let mut footprint =
            Footprint { extents: extents.clone(), arrays: Vec::new(), sites: Vec::new() };
        if extents.contains(&0) {
            return Ok(footprint);
        }
        let count = extents.iter().try_fold(1i64, |count, &extent| count.checked_mul(extent));
        count.filter(|&count| count < 1 << 62).ok_or(Refusal::TooManyIterations)?;

        let (space, shape) = (Space(&extents), |array: usize| given[array].shape());
        let (ranges, mut in_branch) = (Ranges::of(program, &constants, space), None);
        footprint.sites = program
            .sites
            .iter()
            .map(|site| site_use(site, shape(site.array), &ranges, &mut in_branch))
            .collect();
        for array in 0..given.len() {
            let usage = footprint.array_use(program, array, shape(array), space)?;
            footprint.arrays.push(usage);
        }
        Ok(footprint)
    }

    /// How many iterations there are.
    pub fn iterations(&self) -> i64 {
        if self.extents.contains(&0) { 0 } else { self.extents.iter().product() }
    }

    /// Also says which version each of the array's sites reaches.
    fn array_use(
        &mut self,
        program: &Program,
        array: usize,
        shape: &[usize],
        space: Space,
    ) -> Result<ArrayUse, Refusal> {
        let Some(combine) = program.stores(array) else { return Ok(ArrayUse::default()) };
        let sites = program.sites_of(array);
        let stores = sites.clone().filter(|(_, site)| site.action != Action::Load);
        let region = self.region(stores.clone().map(|x| x.0), shape, space);
        let race = unresolved_axis(&region, space);
        if let (Some(axis), None) = (race, combine) {
            return Err(Refusal::Race { array, axis });
        }

        let has_loads = sites.clone().count() > stores.clone().count();
        let keeps_to_itself = !has_loads
            || unresolved_axis(&self.region(sites.clone().map(|x| x.0), shape, space), space)
                .is_none();
        for (number, site) in sites {
            let may_precede = |(earlier, store): (usize, &Site)| {
                earlier < number
                    || !site.loops.is_empty() && store.loops.first() == site.loops.first()
            };
            self.sites[number].version = match site.action {
                Action::Store(_) => Version::New,
                _ if combine.is_some() => Version::Old,
                _ if keeps_to_itself => Version::New,
                _ if stores.clone().any(may_precede) => Version::Either,
                _ => Version::Old,
            };
        }
        let covers = |(number, site): (usize, &Site)| {
            site.loops.is_empty()
                && site.conditions.is_empty()
                && is_onto(&self.sites[number], shape, space)
        };
        let is_replaced = combine.is_none() && !has_loads && stores.into_iter().any(covers);
        Ok(ArrayUse { is_shared: race.is_some(), is_replaced, region })
    }

    /// The box that holds what one iteration reaches at `sites`.
    fn region(
        &self,
        sites: impl Iterator<Item = usize> + Clone,
        shape: &[usize],
        space: Space,
    ) -> SmallVec<[Affine; 2]> {
        let along = |(axis, &extent): (usize, &usize)| {
            let mut indices = sites.clone().map(|site| &self.sites[site].indices[axis]);
            let first = indices.next().expect("there is a store").clone();
            indices
                .try_fold(first, |all, next| space.union(&all, next))
                .unwrap_or(space.between(0, extent as i64))
        };
        shape.iter().enumerate().map(along).collect()
    }
}

/// `in_branch` keeps the ranges inside the latest branch, which its other sites need too.
fn site_use<'a>(
    site: &'a Site,
    shape: &[usize],
    ranges: &Ranges<'a>,
    in_branch: &mut Option<(&'a [ValueId], Ranges<'a>)>,
) -> SiteUse {
    let is_inside = |ranges: &Ranges, axis: usize| {
        ranges
            .ends(site.indices[axis])
            .is_some_and(|[low, high]| low >= 0 && high < shape[axis] as i64)
    };
    let mut doubtful: AxisSet = (0..shape.len()).filter(|&axis| !is_inside(ranges, axis)).collect();
    if doubtful.iter().next().is_some() && !site.conditions.is_empty() {
        in_branch.take_if(|known| *known.0 != site.conditions[..]);
        let (_, narrower) =
            in_branch.get_or_insert_with(|| (&site.conditions, ranges.assuming(&site.conditions)));
        doubtful = doubtful.iter().filter(|&axis| !is_inside(narrower, axis)).collect();
    }
    let index = |&id: &ValueId| ranges.get(id).expect("an index is an `Int64`").clone();
    SiteUse { doubtful, version: Version::Old, indices: site.indices.iter().map(index).collect() }
}

/// An axis of the parallel loop along which an element of `region` does not tell whose it is.
fn unresolved_axis(region: &[Affine], Space(extents): Space) -> Option<usize> {
    let mut open: SmallVec<[usize; 3]> =
        (0..extents.len()).filter(|&axis| extents[axis] > 1).collect();
    // One step along an axis shows, if it goes further than all the other open axes can make up for.
    let shows = |index: &Affine, axis: usize, open: &[usize]| {
        let travel =
            |&other: &usize| i128::from(index.steps[other]).abs() * i128::from(extents[other] - 1);
        let others: i128 = open.iter().filter(|&&other| other != axis).map(travel).sum();
        i128::from(index.steps[axis]).abs()
            > others + i128::from(index.high) - i128::from(index.low)
    };
    while let Some(at) =
        open.iter().position(|&axis| region.iter().any(|index| shows(index, axis, &open)))
    {
        open.remove(at);
    }
    open.first().copied()
}

/// Whether a store that no two iterations share reaches every element of `shape`.
fn is_onto(site: &SiteUse, shape: &[usize], Space(extents): Space) -> bool {
    site.doubtful.iter().next().is_none()
        && fusile_ir::element_count(shape) as i64 == extents.iter().product::<i64>()
}
