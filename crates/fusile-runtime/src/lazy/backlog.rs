//! Pending work.
#[derive(Clone, Copy, Default)]
pub struct Backlog;
