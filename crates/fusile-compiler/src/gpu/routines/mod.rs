//! The passes of each routine.

use super::Context;
use crate::plan::Call;
use crate::schedule::Schedule;
use crate::size::Sizes;

pub(super) fn schedule(call: &Call, _: &Sizes, _: &mut Schedule, context: Context) {
    unimplemented!("{} of {}", call.routine.name(), context.graph[call.result].dtype)
}
