//! Stable sorts of rows. A short row is sorted by a [`network`] in one pass, and a long one by [`radix`].
//! If only the first few of a long row are wanted, they are first [selected](select).

mod network;
mod radix;
mod select;

use super::code::divide;
use super::order::Order;
use super::passes::Passes;
use crate::Buffer;
use crate::size::Size;
use fusile_ir::DType::Int64;

/// What to sort, and what is wanted of it.
#[derive(Clone, Copy)]
pub struct Sort {
    pub order: Order,
    /// How many of the ranks' low bits can differ.
    pub bits: u32,
    pub rows: Size,
    pub len: Size,
    pub source: Buffer,
    /// Where the sorted elements go.
    pub sorted: Option<Buffer>,
    /// Whether that may be the source's memory.
    pub is_in_place: bool,
    /// Where their `Int64` positions go, and how many of each row's.
    pub positions: Option<(Buffer, Size)>,
}

impl Sort {
    pub fn schedule(self, passes: &mut Passes) {
        let sizes = passes.sizes;
        match self.positions {
            _ if sizes.less(self.len, network::capacity(self.order) + 1) => {
                network::sort(passes, self)
            }
            Some((result, kept)) if select::suits(sizes, self, kept) => {
                select::first(passes, self, result, kept)
            }
            Some((result, kept)) if !sizes.equal(kept, self.len) => {
                let all = passes.scratch(Int64, sizes.mul(self.rows, self.len));
                radix::sort(passes, Sort { positions: Some((all, self.len)), ..self });
                passes.each("keep the first", sizes.mul(self.rows, kept), |code, at| {
                    let [row, place] = divide(at, code.size(kept));
                    let position = code.array(all, Int64).get(row * code.size(self.len) + place);
                    code.array(result, Int64).set(at, position);
                });
            }
            _ => radix::sort(passes, self),
        }
    }
}
