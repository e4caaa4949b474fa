//! Which lanes of a vector are one iteration's, and how its effects are kept to those.

use super::Emitter;
use crate::nest::Var;
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::Unary;

/// The vector loop that is being emitted.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub var: Var,
    pub width: usize,
    pub share: Share,
}

/// Which lanes are this iteration's.
#[derive(Clone, Copy)]
pub enum Share {
    All,
    /// Those before `end`, and from any `start`. The rest must not touch memory.
    Only {
        start: Option<Value>,
        end: Value,
    },
    /// Those in `own`, unless it turns out that it `is_whole`. The rest may be loaded and computed.
    Overlapping {
        is_whole: Option<Value>,
        own: [Value; 2],
    },
}

impl Share {
    fn within([start, end]: [Value; 2]) -> Share {
        Share::Only { start: Some(start), end }
    }
}

impl Lanes {
    pub fn all(var: Var, width: usize) -> Lanes {
        Lanes { var, width, share: Share::All }
    }

    pub fn is_masked(&self) -> bool {
        matches!(self.share, Share::Only { .. })
    }
}

impl Emitter<'_> {
    /// The active lanes, unless all are.
    pub(super) fn active(&self, lanes: Lanes) -> Option<Value> {
        self.active_fields(lanes, 1, 0)
    }

    /// Where each lane has so many `fields`, which of a vector of them, from `skip` on, are active.
    pub(super) fn active_fields(&self, lanes: Lanes, fields: i64, skip: i64) -> Option<Value> {
        let (code, Share::Only { start, end }) = (self.code, lanes.share) else { return None };
        let before = |edge| {
            let count = code.sub(code.mul(edge, code.index(fields)), code.index(skip));
            self.lanes_before(count, lanes.width)
        };
        self.both(start.map(|start| code.unary(Unary::Not, before(start))), Some(before(end)))
    }

    /// Runs `write`, which stores, and is told whether the vector is whole. Lanes that overlap
    /// `may_repeat` a store only if they computed what their owners do.
    pub(super) fn storing(&mut self, may_repeat: bool, mut write: impl FnMut(&mut Self, bool)) {
        let Some(lanes @ Lanes { share: Share::Overlapping { is_whole, own }, .. }) = self.lanes
        else {
            return write(self, true);
        };
        let may_repeat = may_repeat && self.nest.window(lanes.var).is_none();
        if may_repeat && !self.streams_along(lanes.var) {
            return write(self, true);
        }
        let mut version = |emitter: &mut Self, is_whole, own: [Value; 2]| {
            let share = if is_whole || may_repeat { Share::All } else { Share::within(own) };
            emitter.scoped(|emitter| {
                emitter.lanes = Some(Lanes { share, ..lanes });
                write(emitter, is_whole)
            })
        };
        let (code, Some(is_whole)) = (self.code, is_whole) else {
            return version(self, false, own);
        };
        code.either(is_whole, |is_whole| version(self, is_whole, own.map(|x| code.pin(x))))
    }

    /// The state after an iteration of the loop over `var`: `new`, but `old` in lanes that overlap.
    pub(super) fn own_state(&self, var: Var, old: &[Value], new: Values) -> Values {
        let (code, lanes) = (self.code, self.lanes.filter(|lanes| lanes.var == var));
        let Some(lanes @ Lanes { share: Share::Overlapping { is_whole, own }, .. }) = lanes else {
            return new;
        };
        let kept = |own| {
            let mask =
                self.active(Lanes { share: Share::within(own), ..lanes }).expect("it is masked");
            new.iter().zip(old).map(|(&new, &old)| code.select(mask, new, old)).collect()
        };
        let Some(is_whole) = is_whole else { return kept(own) };
        code.when(code.unary(Unary::Not, is_whole), false, &new, || kept(own.map(|x| code.pin(x))))
    }
}
