//! Work on a file that one rank does for all, or that must succeed on all.
//!
//! Every rank learns how it went. So all raise the same error, and none goes on to wait for one that has failed.

use crate::Grid;
use fusile::ranks::label;
use fusile::{Error, ErrorKind, Result};

/// The kinds of error that keep their kind on another rank.
const KINDS: [ErrorKind; 4] =
    [ErrorKind::Io, ErrorKind::Format, ErrorKind::Value, ErrorKind::Memory];

/// What `work` gives on the first rank, which alone does it.
pub fn on_first(grid: &Grid, work: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    Ok(outcomes(grid, if grid.rank() == 0 { work() } else { Ok(Vec::new()) })?.remove(0))
}

/// The same, for work that gives nothing.
pub fn by_first(grid: &Grid, work: impl FnOnce() -> Result<()>) -> Result<()> {
    on_first(grid, || work().map(|()| Vec::new())).map(drop)
}

/// Whether every rank's `own` outcome is true.
pub fn all_true(grid: &Grid, own: Result<bool>) -> Result<bool> {
    Ok(!outcomes(grid, own.map(|is| vec![is.into()]))?.concat().contains(&0))
}

/// This rank's `own` outcome, unless any has failed.
pub fn all_succeed<T>(grid: &Grid, own: Result<T>) -> Result<T> {
    outcomes(grid, own.as_ref().map(|_| Vec::new()).map_err(Error::clone)).and(own)
}

/// What each rank has as its `own`, or the error of the first that has one.
fn outcomes(grid: &Grid, own: Result<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    let Some(ranks) = grid.communicator() else { return Ok(vec![own?]) };
    let (status, mut bytes) = match own {
        Ok(bytes) => (0, bytes),
        Err(error) => (
            1 + KINDS.iter().position(|&x| x == error.kind()).unwrap_or(0),
            error.to_string().into_bytes(),
        ),
    };
    let heads = ranks.gather_bytes(
        label("outcome"),
        [status, bytes.len()].map(usize::to_le_bytes).as_flattened(),
    )?;
    let head = |bytes: &Vec<u8>| [0, 1].map(|at| usize::from_le_bytes(bytes.as_chunks().0[at]));
    let heads = Vec::from_iter(heads.iter().map(head));
    bytes.resize(heads.iter().map(|head| head[1]).max().unwrap_or(0), 0);
    let bodies = if bytes.is_empty() {
        vec![bytes; heads.len()]
    } else {
        ranks.gather_bytes(label("details"), &bytes)?
    };
    let outcome = |([status, len], body): ([usize; 2], Vec<u8>)| match status.checked_sub(1) {
        Some(kind) => Err(Error::new(KINDS[kind], String::from_utf8_lossy(&body[..len]))),
        None => Ok(body[..len].to_vec()),
    };
    heads.into_iter().zip(bodies).map(outcome).collect()
}
