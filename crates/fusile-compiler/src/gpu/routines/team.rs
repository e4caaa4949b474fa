//! What a workgroup's threads work out together. All of them must take part.

use super::code::{Code, Val};
use fusile_ir::DType::{UInt32, UInt64};
use fusile_ir::primitive::Unary;

impl<'a> Code<'a> {
    pub fn subgroups(&self) -> i64 {
        self.threads / self.width
    }

    /// The number of the thread's subgroup in the workgroup.
    pub fn subgroup(&self) -> Val<'a> {
        self.thread >> i64::from(self.width.ilog2())
    }

    pub fn lane(&self) -> Val<'a> {
        self.thread & (self.width - 1)
    }

    /// The sum of the integer `own` over the earlier threads, and over all.
    pub fn scan(&self, own: Val<'a>) -> [Val<'a>; 2] {
        let (lane, zero) = (self.lane(), own.like(0));
        let mut running = own;
        for distance in (0..self.width.ilog2()).map(|step| 1 << step) {
            let earlier = self.builder.exchange(running.value, (lane - distance).max(0).value);
            running = running + lane.ge(distance).select(self.val(earlier), zero);
        }
        let totals = self.shared(own.dtype(), self.subgroups());
        totals.set_if(lane.eq(self.width - 1), self.subgroup(), running);
        self.barrier();
        let sums = (0..self.subgroups()).fold([running - own, zero], |[before, all], number| {
            let total = totals.get(self.index(number));
            [before + self.subgroup().gt(number).select(total, zero), all + total]
        });
        self.barrier();
        sums
    }

    /// All the threads' `own` values, merged by an operation whose operands may change places.
    pub fn reduce(
        &self,
        mut own: Vec<Val<'a>>,
        merge: impl Fn(&[Val<'a>], &[Val<'a>]) -> Vec<Val<'a>>,
    ) -> Vec<Val<'a>> {
        for distance in (0..self.width.ilog2()).map(|step| 1 << step) {
            let exchange =
                |x: &Val| self.val(self.builder.exchange(x.value, (self.lane() ^ distance).value));
            own = merge(&own, &own.iter().map(exchange).collect::<Vec<_>>());
        }
        let arrays: Vec<_> = own.iter().map(|x| self.shared(x.dtype(), self.subgroups())).collect();
        arrays
            .iter()
            .zip(own)
            .for_each(|(array, x)| array.set_if(self.lane().eq(0), self.subgroup(), x));
        self.barrier();
        let of = |subgroup| arrays.iter().map(|array| array.get(subgroup)).collect::<Vec<_>>();
        let others = [self.index(1), self.index(self.subgroups())];
        let all =
            self.fold(others, 1, &of(self.index(0)), |subgroup, all| merge(all, &of(subgroup)));
        self.barrier();
        all
    }

    /// How many of the subgroup's lanes are `active` and have the same low `bits` in `digit`: before
    /// this one, and in all.
    pub fn peers(&self, active: Val<'a>, digit: Val<'a>, bits: u32) -> [Val<'a>; 2] {
        let dtype = if self.width > 32 { UInt64 } else { UInt32 };
        let ballot = |flag: Val<'a>| self.val(self.builder.ballot(flag.value)).convert(dtype);
        let peers = (0..bits).fold(ballot(active), |peers, bit| {
            let is_set = (digit & (1 << bit)).ne(0);
            let votes = ballot(is_set);
            peers & is_set.select(votes, !votes)
        });
        let earlier = (peers.like(1) << self.lane().convert(dtype)) - 1;
        [peers & earlier, peers].map(|lanes| {
            let count = |half: Val<'a>| half.convert(UInt32).unary(Unary::CountOnes);
            if dtype == UInt32 { count(lanes) } else { count(lanes) + count(lanes >> 32) }
        })
    }
}
