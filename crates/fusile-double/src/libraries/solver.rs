//! The calls of cuSOLVER and hipSOLVER.

use super::lapack::{self, Matrix};
use super::{Elements, Objects, by, queue};
use crate::card::Handle;
use crate::{Failure, INVALID_VALUE, require};
use fusile_compiler::Vendor;
use fusile_ir::Basis;
use fusile_ir::DType::{self, Complex128, Float64, Int32};
use std::ffi::c_int;

/// The elements of workspace that every routine asks for.
const WORKSPACE: c_int = 100;

/// Each handle's stream.
static STREAMS: Objects<Handle> = Objects::new();

fn matrix(
    start: usize,
    dtype: DType,
    sizes @ [rows, columns, leading]: [c_int; 3],
) -> Result<Matrix, Failure> {
    require(rows >= 0 && columns >= 0 && leading >= rows.max(1), INVALID_VALUE)?;
    Ok(Matrix::new(start, dtype, sizes.map(|size| size as usize)))
}

fn vector(start: usize, dtype: DType, len: c_int) -> Elements {
    Elements { start, dtype, len: len as usize }
}

fn workspace(start: usize, dtype: DType, len: c_int) -> Result<Elements, Failure> {
    require(len >= WORKSPACE, INVALID_VALUE).map(|()| vector(start, dtype, len))
}

fn require_lower(vendor: Vendor, triangle: c_int) -> Result<(), Failure> {
    require(triangle == by(vendor, 0, 122), INVALID_VALUE)
}

/// Queues `work`, and leaves what it returns at `info`. The last of its `buffers` is its workspace.
fn run(
    (vendor, solver, info): (Vendor, Handle, usize),
    buffers: &[Elements],
    work: impl FnOnce() -> usize + Send + 'static,
) -> Result<(), Failure> {
    let (info, room) = (vector(info, Int32, 1), buffers[buffers.len() - 1]);
    queue(vendor, STREAMS.get(solver)?, &[buffers, &[info]].concat(), move || {
        room.spoil();
        info.set(0, (work() as f64).into());
    })
}

/// Exports each routine for real matrices and for complex ones, whose dtype it knows as `$dtype`.
macro_rules! routines {
    ($vendor:ident, $dtype:ident; $(fn $name:ident = $a:ident | $b:ident, $c:ident | $d:ident $parameters:tt $body:block)*) => {
        export! {
            $vendor;
            $(
                fn $name = $a | $b $parameters { let $dtype = Float64; $body }
                fn $name = $c | $d $parameters { let $dtype = Complex128; $body }
            )*
        }
    };
}

/// Exports the questions about workspace, whose answer comes after arguments of these types.
macro_rules! sizes {
    ($($a:ident | $b:ident, $c:ident | $d:ident ($($type:ty),*);)*) => {
        routines! {
            vendor, _dtype;
            $(fn workspace = $a | $b, $c | $d (solver: Handle, $(_: $type,)* len: &mut c_int) {
                *len = STREAMS.get(solver).map(|_| WORKSPACE)?;
            })*
        }
    };
}

export! {
    vendor;

    fn create_solver = cusolverDnCreate | hipsolverDnCreate(solver: &mut Handle) {
        *solver = STREAMS.create(0);
    }

    fn set_solver_stream = cusolverDnSetStream | hipsolverDnSetStream(solver: Handle, stream: Handle) {
        STREAMS.edit(solver, |own| *own = stream)?;
    }
}

sizes! {
    cusolverDnDgetrf_bufferSize | hipsolverDnDgetrf_bufferSize, cusolverDnZgetrf_bufferSize | hipsolverDnZgetrf_bufferSize
        (c_int, c_int, usize, c_int);
    cusolverDnDpotrf_bufferSize | hipsolverDnDpotrf_bufferSize, cusolverDnZpotrf_bufferSize | hipsolverDnZpotrf_bufferSize
        (c_int, c_int, usize, c_int);
    cusolverDnDgeqrf_bufferSize | hipsolverDnDgeqrf_bufferSize, cusolverDnZgeqrf_bufferSize | hipsolverDnZgeqrf_bufferSize
        (c_int, c_int, usize, c_int);
    cusolverDnDorgqr_bufferSize | hipsolverDnDorgqr_bufferSize, cusolverDnZungqr_bufferSize | hipsolverDnZungqr_bufferSize
        (c_int, c_int, c_int, usize, c_int, usize);
    cusolverDnDsyevd_bufferSize | hipsolverDnDsyevd_bufferSize, cusolverDnZheevd_bufferSize | hipsolverDnZheevd_bufferSize
        (c_int, c_int, c_int, usize, c_int, usize);
    cusolverDnDgesvd_bufferSize | hipsolverDnDgesvd_bufferSize, cusolverDnZgesvd_bufferSize | hipsolverDnZgesvd_bufferSize
        (c_int, c_int);
}

routines! {
    vendor, dtype;

    fn lu = cusolverDnDgetrf | hipsolverDnDgetrf, cusolverDnZgetrf | hipsolverDnZgetrf(
        solver: Handle, m: c_int, n: c_int, a: usize, leading: c_int, room: usize, pivots: usize, info: usize
    ) {
        let (a, pivots) = (matrix(a, dtype, [m, n, leading])?, vector(pivots, Int32, m.min(n)));
        run((vendor, solver, info), &[a.elements, pivots, vector(room, dtype, WORKSPACE)], move || lapack::lu(a, pivots))?;
    }

    fn solve = cusolverDnDgetrs | hipsolverDnDgetrs, cusolverDnZgetrs | hipsolverDnZgetrs(
        solver: Handle, operation: c_int, n: c_int, sides: c_int, a: usize, of_a: c_int, pivots: usize,
        b: usize, of_b: c_int, info: usize
    ) {
        require(operation == by(vendor, 0, 111), INVALID_VALUE)?;
        let (a, b, pivots) = (matrix(a, dtype, [n, n, of_a])?, matrix(b, dtype, [n, sides, of_b])?, vector(pivots, Int32, n));
        let buffers = [a.elements, b.elements, pivots, Elements::bytes(0, 0)];
        run((vendor, solver, info), &buffers, move || lapack::solve(a, pivots, b))?;
    }

    fn cholesky = cusolverDnDpotrf | hipsolverDnDpotrf, cusolverDnZpotrf | hipsolverDnZpotrf(
        solver: Handle, triangle: c_int, n: c_int, a: usize, leading: c_int, room: usize, len: c_int, info: usize
    ) {
        let a = require_lower(vendor, triangle).and(matrix(a, dtype, [n, n, leading]))?;
        run((vendor, solver, info), &[a.elements, workspace(room, dtype, len)?], move || lapack::cholesky(a))?;
    }

    fn qr = cusolverDnDgeqrf | hipsolverDnDgeqrf, cusolverDnZgeqrf | hipsolverDnZgeqrf(
        solver: Handle, m: c_int, n: c_int, a: usize, leading: c_int, taus: usize, room: usize, len: c_int, info: usize
    ) {
        let (a, taus) = (matrix(a, dtype, [m, n, leading])?, vector(taus, dtype, m.min(n)));
        run((vendor, solver, info), &[a.elements, taus, workspace(room, dtype, len)?], move || lapack::qr(a, taus))?;
    }

    fn basis = cusolverDnDorgqr | hipsolverDnDorgqr, cusolverDnZungqr | hipsolverDnZungqr(
        solver: Handle, m: c_int, n: c_int, k: c_int, a: usize, leading: c_int, taus: usize,
        room: usize, len: c_int, info: usize
    ) {
        require(m >= n && n >= k, INVALID_VALUE)?;
        let (a, taus) = (matrix(a, dtype, [m, n, leading])?, vector(taus, dtype, k));
        run((vendor, solver, info), &[a.elements, taus, workspace(room, dtype, len)?], move || lapack::basis(a, taus))?;
    }

    fn eigh = cusolverDnDsyevd | hipsolverDnDsyevd, cusolverDnZheevd | hipsolverDnZheevd(
        solver: Handle, mode: c_int, triangle: c_int, n: c_int, a: usize, leading: c_int, values: usize,
        room: usize, len: c_int, info: usize
    ) {
        let vectors = mode - by(vendor, 0, 201);
        require_lower(vendor, triangle).and(require((0..2).contains(&vectors), INVALID_VALUE))?;
        let (a, values) = (matrix(a, dtype, [n, n, leading])?, matrix(values, Float64, [n, 1, n])?);
        let buffers = [a.elements, values.elements, workspace(room, dtype, len)?];
        run((vendor, solver, info), &buffers, move || lapack::eigh(a, values, vectors == 1))?;
    }

    fn svd = cusolverDnDgesvd | hipsolverDnDgesvd, cusolverDnZgesvd | hipsolverDnZgesvd(
        solver: Handle, left: u8, right: u8, m: c_int, n: c_int, a: usize, of_a: c_int, values: usize,
        u: usize, of_u: c_int, vh: usize, of_vh: c_int, room: usize, len: c_int, reals: usize, info: usize
    ) {
        // cuSOLVER takes no wide matrix.
        require(m >= n && left == right, INVALID_VALUE)?;
        let (basis, [across_u, across_vh]) = match left {
            b'N' => (Basis::None, [0, 0]),
            b'S' => (Basis::Reduced, [n, n]),
            b'A' => (Basis::Full, [m, n]),
            _ => return Err(INVALID_VALUE),
        };
        let (a, values) = (matrix(a, dtype, [m, n, of_a])?, matrix(values, Float64, [n, 1, n])?);
        let (u, vh) = (matrix(u, dtype, [m, across_u, of_u])?, matrix(vh, dtype, [n, across_vh, of_vh])?);
        let (reals, room) = (vector(reals, Float64, n - 1), workspace(room, dtype, len)?);
        let buffers = [a.elements, values.elements, u.elements, vh.elements, reals, room];
        run((vendor, solver, info), &buffers, move || lapack::svd(a, basis, [values, u, vh]))?;
    }
}
