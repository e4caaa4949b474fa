//! `x[mask]` on the CPU, which is computed at the call whatever its size.
//!
//! Its length needs the mask anyway, and a gather needs its source in memory. Recorded, it would also need
//! a position for each element, which takes longer to write and read than the element does to move.

use super::{Lazy, budget, evaluate, hoarding};
use crate::Error;
use crate::embedding::unlocked;
use crate::interpret::Sharing;
use crate::profile::Phase;
use fusile_ir::Window;

impl Lazy {
    /// The elements of `source` where `mask` is true, if both can be had contiguous in row-major order. They have
    /// one shape.
    pub fn compress(
        source: (&Lazy, &Window),
        mask: (&Lazy, &Window),
    ) -> Result<Option<Lazy>, Error> {
        let is_plain = |(base, window): (&Lazy, &Window)| {
            (base.is_settled() && !base.is_symbolic())
                && window.step() == Some(1)
                && (base.is_computed() || window.count() == window.base_count())
        };
        if !is_plain(source) || !is_plain(mask) || !budget().admits(1) {
            return Ok(None);
        }
        hoarding::relieve();
        evaluate(&[source.0, mask.0])?;
        Ok(unlocked(|| {
            let (_phase, sharing) = (Phase::Interpreting.enter(), &mut Sharing::Threads(None));
            budget().compress(source.0.pane(source.1)?, mask.0.pane(mask.1)?, sharing).map(Lazy)
        }))
    }
}
