//! Shares the work on one large matrix among threads, a strip of columns at a time.
//!
//! The strips are the same however many threads there are, and so are the results.

use faer::MatMut;
use std::sync::Mutex;

/// The most columns in a strip: enough for products to run at full speed.
pub const STRIP: usize = 96;

/// Calls its argument on each of some threads, and returns when all have.
pub type Team<'a> = &'a dyn Fn(&(dyn Fn() + Sync));

/// Some columns of a matrix, and the number of the first.
pub type Strip<'a, T> = (usize, MatMut<'a, T>);

/// The strips of `matrix`, of which all but the last have this `width`.
pub fn strips<T>(mut matrix: MatMut<T>, width: usize) -> Vec<Strip<T>> {
    let mut strips = Vec::new();
    while matrix.ncols() > 0 {
        let columns = matrix.ncols().min(width);
        let (strip, later) = matrix.split_at_col_mut(columns);
        matrix = later;
        strips.push((strips.len() * width, strip));
    }
    strips
}

/// Calls `work` with each of `strips`. They are begun in their order.
pub fn share<T: Send>(team: Team, strips: Vec<Strip<T>>, work: impl Fn(usize, MatMut<T>) + Sync) {
    let (is_shared, rest) = (strips.len() > 1, Mutex::new(strips.into_iter()));
    let next = || rest.lock().ok()?.next();
    let all = || std::iter::from_fn(next).for_each(|(first, strip)| work(first, strip));
    if is_shared { team(&all) } else { all() }
}

/// Calls `work` with even strips of `matrix`, and the number of each one's first column.
pub fn by_strips<T: Send>(team: Team, matrix: MatMut<T>, work: impl Fn(usize, MatMut<T>) + Sync) {
    let columns = matrix.ncols();
    if columns <= STRIP {
        return work(0, matrix);
    }
    // Products take four columns at a time, and an even number of strips suits two threads.
    let width = columns.div_ceil(columns.div_ceil(STRIP).next_multiple_of(2)).next_multiple_of(4);
    share(team, strips(matrix, width), work);
}
