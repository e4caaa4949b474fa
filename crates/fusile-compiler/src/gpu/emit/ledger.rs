//! The buffer through which the links of a [chain](super::chain) pass on their totals.
//!
//! Each line has a tree of entries that is as wide as a subgroup. A link's start is the fold, at each level, of its
//! elder siblings, and the youngest posts their parent. So a link waits once for each level. Unlike in Merrill and
//! Garland's look-back, what it reads does not depend on timing, so the simulator runs what a GPU would.
//!
//! Each word of an entry says for itself that it has been posted, so no access needs ordering.

use super::Emitter;
use super::scan::Combine;
use crate::schedule::flatten;
use crate::size::{Size, Sizes};
use fusile_ir::DType::{self, UInt32, UInt64};
use fusile_ir::kernel::{Access, Place, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_maths::parts;

/// The bits of a state that a word of the ledger carries. The one above them is set once it is posted.
const PAYLOAD: usize = 31;
const POSTED: u64 = 1 << PAYLOAD;

/// Where the words that carry a real `dtype` start in its bits.
fn word_starts(dtype: DType) -> impl Iterator<Item = u64> {
    (0..8 * dtype.size() as u64).step_by(PAYLOAD)
}

/// A tree has fewer entries than so many for each leaf.
const ENTRIES_A_LINK: usize = 2;

/// Its first word counts the links that have been taken. Then comes one word of every entry, then the next.
#[derive(Clone, Copy)]
pub struct Ledger {
    pub place: Place,
    pub links: Value,
}

impl Ledger {
    /// The words of one for so many `links`, whose state has these `fields`. They must start as zeros.
    pub fn len(sizes: &Sizes, links: Size, fields: impl Iterator<Item = DType>) -> Size {
        let words: usize = fields.map(|x| parts(x) * word_starts(x.real()).count()).sum();
        sizes.add(sizes.mul(links, (ENTRIES_A_LINK * words) as i64), 1)
    }
}

impl Emitter<'_> {
    /// The number of the first link that no other workgroup has taken.
    pub(super) fn take_link(&self, ledger: Ledger) -> Value {
        let (code, first, taken) = (self.code, self.constant(0), self.shared(UInt32, 1));
        code.only_if(code.compare(Comparison::Eq, code.thread()[1], first), || {
            let counter = Access { place: ledger.place, index: first, mask: None };
            let one = code.constant(Type::scalar(UInt32), 1);
            self.put(&taken, first, &[code.atomic(Binary::Add, counter, one)]);
        });
        code.barrier();
        code.convert(code.index_type().dtype, self.get(&taken, first)[0])
    }

    /// Has a subgroup post the `total` of the link that has this `number` in all and is `link` of the `count` in its
    /// line. Returns the fold of those before it there.
    pub(super) fn look_back(
        &self,
        ledger: Ledger,
        [number, link, count]: [Value; 3],
        total: Values,
        identity: &[Value],
        combine: &Combine,
    ) -> Values {
        let (code, width) = (self.code, self.context.gpu.subgroup);
        let [_, lane] = self.split(code.thread()[1], width);
        let posts = code.compare(Comparison::Eq, lane, self.constant(0));
        let tree = code.mul(code.sub(number, link), self.constant(ENTRIES_A_LINK));
        let leaves = [[tree, count, link, posts][..].into(), total, identity.into()];
        let is_below_root = |state: &[Value]| self.is_less(self.constant(1), state[1]);
        let root = code.repeat(&flatten(&leaves), is_below_root, |state| {
            let (&[level, count, own, posts], rest) =
                state.split_first_chunk().expect("it has them");
            let (total, start) = rest.split_at(identity.len());
            let (entry, [parent, elders]) = (code.add(level, own), self.split(own, width));
            code.only_if(posts, || self.post(ledger, entry, total));
            let theirs = code.when(self.is_less(lane, elders), false, identity, || {
                self.wait_for(ledger, code.add(code.sub(entry, elders), lane), identity)
            });
            let [_, earlier] = self.prefixes(width, combine, theirs);
            let is_last = code.compare(Comparison::Eq, elders, self.constant(width - 1));
            let above = [
                code.add(level, count),
                self.pieces(count, width),
                parent,
                self.both(posts, is_last),
            ];
            flatten(&[above[..].into(), combine(&earlier, total), combine(&earlier, start)])
        });
        root[root.len() - identity.len()..].into()
    }

    /// Replaces a `word` of an `entry` by the greater of it and `bits`, and gives the old one.
    fn raise(&self, ledger: Ledger, entry: Value, word: usize, bits: Value) -> Value {
        let code = self.code;
        let skipped = code.mul(ledger.links, self.constant(ENTRIES_A_LINK * word));
        let index = code.add(code.add(skipped, entry), self.constant(1));
        let access = Access { place: ledger.place, index, mask: None };
        code.atomic(Binary::Max, access, bits)
    }

    fn post(&self, ledger: Ledger, entry: Value, state: &[Value]) {
        let (code, wide) = (self.code, |bits| self.code.constant(Type::scalar(UInt64), bits));
        let words = state.iter().flat_map(|&part| {
            let bits = code.convert(UInt64, code.unsigned_bits(part));
            word_starts(code.type_of(part).dtype)
                .map(move |at| code.binary(Binary::Shr, bits, wide(at)))
        });
        for (word, bits) in words.enumerate() {
            let posted = code.convert(UInt32, code.binary(Binary::Or, bits, wide(POSTED)));
            self.raise(ledger, entry, word, posted);
        }
    }

    /// The state in `entry`, whose parts are `like` these, once it has been posted.
    fn wait_for(&self, ledger: Ledger, entry: Value, like: &[Value]) -> Values {
        let code = self.code;
        let [narrow, wide] =
            [UInt32, UInt64].map(|x| move |bits| code.constant(Type::scalar(x), bits));
        let dtypes = || like.iter().map(|&part| code.type_of(part).dtype);
        let unposted: Values = dtypes().flat_map(word_starts).map(|_| narrow(0)).collect();
        let is_missing = |words: &[Value]| {
            let all = words.iter().fold(narrow(POSTED), |all, &x| code.binary(Binary::And, all, x));
            code.compare(Comparison::Eq, all, narrow(0))
        };
        let read = |words: &[Value]| {
            (0..words.len()).map(|word| self.raise(ledger, entry, word, narrow(0))).collect()
        };
        let mut words = code.repeat(&unposted, is_missing, read).into_iter();
        let part = |dtype| {
            let bits = word_starts(dtype).zip(&mut words).fold(wide(0), |bits, (at, word)| {
                let payload =
                    code.convert(UInt64, code.binary(Binary::And, word, narrow(POSTED - 1)));
                code.binary(Binary::Or, bits, code.binary(Binary::Shl, payload, wide(at)))
            });
            code.with_bits(dtype, bits)
        };
        dtypes().map(part).collect()
    }
}
