//! Moves boxes of points between ranks.
//!
//! Every rank can work out what each holds and wants, so nobody asks. A box goes from those that hold some of it, and
//! all that one rank has for another is one message.

use crate::location::with;
use crate::region::{self, Patch, Region, Span};
use crate::{Axis, Field, Grid, Location, Topology};
use fusile::ranks::{Arrival, label};
use fusile::{Array, DType, Result};
use std::collections::BTreeMap;

/// How values at one location are dealt out.
#[derive(Clone, Copy)]
pub(crate) struct Dealer<'a> {
    pub grid: &'a Grid,
    pub location: [Location; 3],
    /// What they are.
    pub label: u64,
}

/// The period of each axis along which points beyond the ends repeat those within.
pub(crate) type Periods = [Option<isize>; 3];

impl Field {
    pub(crate) fn dealer(&self) -> Dealer<'_> {
        Dealer { grid: self.grid(), location: self.location(), label: self.0.digest }
    }
}

impl Dealer<'_> {
    /// Whether the ranks along `axis` have different points.
    pub fn divides(self, axis: Axis) -> bool {
        self.grid.is_split_along(axis) && self.location[axis] != Location::Reduced
    }

    /// The points of `all` that `rank` has.
    pub fn part_of(self, rank: usize, all: &Region) -> Region {
        Axis::ALL.map(|axis| match self.divides(axis) {
            true => self.grid.span_at(axis, self.grid.place(rank, axis), &all[axis]),
            false => all[axis].clone(),
        })
    }

    /// Those that this rank has.
    pub fn part(self, all: &Region) -> Region {
        self.part_of(self.grid.rank(), all)
    }

    /// The values over `all`, given this rank's `own` part of them.
    pub fn whole(self, own: &Patch, all: &Region) -> Result<Patch> {
        self.fetch(own, all, |_| all.clone())
    }

    /// Likewise, the values over the box of `all` that is `wanted` by each rank.
    pub fn fetch(
        self,
        own: &Patch,
        all: &Region,
        wanted: impl Fn(usize) -> Region,
    ) -> Result<Patch> {
        self.redeal(own, |rank| self.part_of(rank, all), wanted)
    }

    /// Likewise, given what each rank has `held`.
    pub fn redeal(
        self,
        own: &Patch,
        held: impl Fn(usize) -> Region,
        wanted: impl Fn(usize) -> Region,
    ) -> Result<Patch> {
        let mut pieces = vec![own.clone()];
        if self.grid.ranks().any(|rank| !region::contains(&held(rank), &wanted(rank))) {
            let lacks = |rank| region::without(&wanted(rank), &held(rank));
            let shipment =
                self.shipment(own, &held, [None; 3], &Vec::from_iter(self.grid.ranks().map(lacks)));
            let about = label((self.label, held(0), wanted(0)));
            pieces.append(&mut Delivery::start(self.grid, about, vec![shipment])?.wait()?[0]);
        }
        Patch::joined(&pieces, &wanted(self.grid.rank()))
    }

    /// This rank's `own` part of the values over `all`, and the layers beside it that other ranks have.
    pub fn with_sides(self, own: Patch, all: &Region) -> Result<Vec<Patch>> {
        if !self.grid.is_split() {
            return Ok(vec![own]);
        }
        let periods =
            Axis::ALL.map(|k| (self.grid[k].topology() == Topology::Periodic).then(|| all[k].end));
        let sides = |rank| {
            let (part, axes) =
                (self.part_of(rank, all), Axis::ALL.into_iter().filter(|&k| self.divides(k)));
            let layers = axes.flat_map(|k| {
                [part[k].start - 1, part[k].end].map(|at| with(part.clone(), k, at..at + 1))
            });
            layers.collect()
        };
        let lacks = Vec::from_iter(self.grid.ranks().map(sides));
        let shipment = self.shipment(&own, &|rank| self.part_of(rank, all), periods, &lacks);
        Ok([vec![own], Delivery::start(self.grid, self.label, vec![shipment])?.wait()?.remove(0)]
            .concat())
    }

    /// What this rank sends of its `own` values and what it receives, if each is to get the boxes that it `lacks`.
    pub fn shipment(
        self,
        own: &Patch,
        held: &dyn Fn(usize) -> Region,
        periods: Periods,
        lacks: &[Vec<Region>],
    ) -> Shipment {
        let (grid, me) = (self.grid, self.grid.rank());
        let mut shipment = Shipment {
            dtype: own.array.dtype(),
            sent: Vec::new(),
            received: Vec::new(),
            kept: Vec::new(),
        };
        // Of several copies, a rank takes the one in its own row or column.
        let is_in_line = |rank: &usize| {
            Axis::ALL.iter().all(|&k| self.divides(k) || grid.place(*rank, k) == grid.place(me, k))
        };
        for rank in grid.ranks().filter(is_in_line) {
            for (from, to) in lacks[rank].iter().flat_map(|lack| routes(&own.region, lack, periods))
            {
                match rank == me {
                    true => shipment.kept.push(Patch { region: to, ..own.part(&from) }),
                    false => shipment.sent.push((rank, own.part(&from))),
                }
            }
            if rank != me {
                let held = held(rank);
                let routes = lacks[me].iter().flat_map(|lack| routes(&held, lack, periods));
                shipment.received.extend(routes.map(|(_, to)| (rank, to)));
            }
        }
        shipment
    }
}

/// Each box of `held` that is `wanted`, and where it is wanted.
fn routes(held: &Region, wanted: &Region, periods: Periods) -> Vec<(Region, Region)> {
    let [x, y, z] = Axis::ALL.map(|axis| {
        let (held, wanted) = (&held[axis], &wanted[axis]);
        let laps = periods[axis]
            .map_or(0..=0, |n| wanted.start.div_euclid(n)..=(wanted.end - 1).div_euclid(n));
        let pairs = laps.map(|lap| lap * periods[axis].unwrap_or(0)).map(|shift| {
            let to = region::overlap(&region::moved(held, shift), wanted);
            (region::moved(&to, -shift), to)
        });
        pairs.filter(|pair| !pair.0.is_empty()).collect::<Vec<(Span, Span)>>()
    });
    let all = x
        .iter()
        .flat_map(|x| y.iter().flat_map(|y| z.iter().map(|z| [&*x, &*y, z])).collect::<Vec<_>>());
    all.map(|pairs| (pairs.map(|pair| pair.0.clone()), pairs.map(|pair| pair.1.clone()))).collect()
}

/// One array's boxes in an exchange, each with the rank at its other end.
pub(crate) struct Shipment {
    dtype: DType,
    sent: Vec<(usize, Patch)>,
    received: Vec<(usize, Region)>,
    /// Those that this rank has itself, a period away.
    kept: Vec<Patch>,
}

/// Shipments on their way.
pub(crate) struct Delivery {
    shipments: Vec<Shipment>,
    /// The ranks that it comes from, in order.
    pub senders: Vec<usize>,
    arrival: Arrival,
}

impl Delivery {
    pub fn start(grid: &Grid, label: u64, shipments: Vec<Shipment>) -> Result<Delivery> {
        let dtype =
            shipments.iter().fold(grid.dtype(), |dtype, shipment| dtype.promote(shipment.dtype));
        let (mut parcels, mut lens) =
            (BTreeMap::<usize, Vec<Array>>::new(), BTreeMap::<usize, usize>::new());
        for shipment in &shipments {
            for (rank, patch) in &shipment.sent {
                parcels
                    .entry(*rank)
                    .or_default()
                    .push(patch.full()?.astype(dtype).try_reshape(-1)?);
            }
            shipment
                .received
                .iter()
                .for_each(|(rank, region)| *lens.entry(*rank).or_default() += points(region));
        }
        let messages =
            parcels.into_iter().map(|(rank, parcels)| Ok((rank, fusile::try_concat(&parcels, 0)?)));
        let (messages, senders) =
            (messages.collect::<Result<Vec<_>>>()?, lens.keys().copied().collect());
        let ranks = grid.communicator().expect("only a split grid exchanges");
        let arrival =
            ranks.exchange(label, (dtype, grid.device()), &messages, lens.into_iter().collect())?;
        Ok(Delivery { shipments, senders, arrival })
    }

    /// Waits for the boxes of each shipment.
    pub fn wait(self) -> Result<Vec<Vec<Patch>>> {
        let mut unread: BTreeMap<usize, Array> =
            self.senders.into_iter().zip(self.arrival.wait()?).collect();
        let unpack = |Shipment { dtype, received, mut kept, .. }| {
            for (rank, region) in received {
                let (message, len) =
                    (unread.get_mut(&rank).expect("it has sent one"), points(&region));
                let array = message
                    .try_slice([(..len).into()])?
                    .try_reshape(region::shape(&region))?
                    .astype(dtype);
                *message = message.try_slice([(len..).into()])?;
                kept.push(Patch { array, region });
            }
            Ok(kept)
        };
        self.shipments.into_iter().map(unpack).collect()
    }
}

fn points(region: &Region) -> usize {
    region::shape(region).iter().product()
}
