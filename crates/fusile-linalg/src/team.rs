//! Shares the work on one large matrix among threads, a strip of columns at a time.
//!
//! The strips are the same however many threads there are, and so are the results.

use faer::MatMut;
use std::sync::Mutex;

/// The columns in a strip: enough for products to run at full speed.
pub const STRIP: usize = 128;

/// Calls its argument on each of some threads, and returns when all have.
pub type Team<'a> = &'a dyn Fn(&(dyn Fn() + Sync));

/// Calls `work` with each strip of `matrix`, and the number of its first column.
pub fn by_strips<T: Send>(team: Team, matrix: MatMut<T>, work: impl Fn(usize, MatMut<T>) + Sync) {
    if matrix.ncols() <= STRIP {
        return work(0, matrix);
    }
    let rest = Mutex::new(Some((0, matrix)));
    let next = || {
        let mut rest = rest.lock().ok()?;
        let (first, matrix) = rest.take().filter(|(_, matrix)| matrix.ncols() > 0)?;
        let width = matrix.ncols().min(STRIP);
        let (strip, later) = matrix.split_at_col_mut(width);
        *rest = Some((first + width, later));
        Some((first, strip))
    };
    team(&|| std::iter::from_fn(next).for_each(|(first, strip)| work(first, strip)));
}
