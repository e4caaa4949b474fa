//! cuFFT and hipFFT. Like AMD's own, the second overwrites the signal.

use super::{Elements, Objects, queue};
use crate::card::Handle;
use crate::{Failure, INVALID_VALUE, require};
use fusile_compiler::Vendor;
use fusile_fourier::Real;
use fusile_ir::DType::{self, Complex64, Complex128, Float32, Float64};
use std::ffi::c_int;

const WORKSPACE: usize = 1000;

#[derive(Clone, Copy, Default)]
struct Plan {
    /// The signal's dtype, its length and the number of lines.
    lines: Option<(DType, usize, usize)>,
    is_given_room: bool,
    room: usize,
    stream: Handle,
}

/// A handle is an `int` in cuFFT, and is read as one from both.
static PLANS: Objects<Plan> = Objects::new();

fn transform(
    vendor: Vendor,
    plan: u32,
    dtype: DType,
    [from, to]: [usize; 2],
    direction: c_int,
) -> Result<(), Failure> {
    let Plan { lines, is_given_room, room, stream } = PLANS.get(plan as Handle)?;
    let (_, len, count) = lines.filter(|lines| lines.0 == dtype).ok_or(INVALID_VALUE)?;
    require(
        direction.abs() == 1 && is_given_room && (dtype.is_complex() || from != to),
        INVALID_VALUE,
    )?;
    let kept = if dtype.is_complex() { len } else { len / 2 + 1 };
    let signal = Elements { start: from, dtype, len: len * count };
    let result = Elements { start: to, dtype: dtype.promote(Complex64), len: kept * count };
    let room = Elements::bytes(room, WORKSPACE);
    queue(vendor, stream, &[signal, result, room], move || {
        let fusile_fourier::Plan::Complex(plan) = f64::plan_complex(len, direction == 1) else {
            unreachable!()
        };
        let mut lines: Vec<_> = (0..signal.len).map(|at| signal.get(at)).collect();
        plan.process(&mut lines);
        room.spoil();
        if vendor == Vendor::Amd {
            signal.spoil();
        }
        lines
            .chunks(len)
            .flat_map(|line| &line[..kept])
            .enumerate()
            .for_each(|(at, &x)| result.set(at, x));
    })
}

export! {
    vendor;

    fn create_plan = cufftCreate | hipfftCreate(plan: &mut u32) {
        *plan = PLANS.create(Plan::default()) as u32;
    }

    fn destroy_plan = cufftDestroy | hipfftDestroy(plan: u32) {
        PLANS.destroy(plan as Handle)?;
    }

    fn allocates = cufftSetAutoAllocation | hipfftSetAutoAllocation(plan: u32, allocates: c_int) {
        PLANS.edit(plan as Handle, |plan| plan.is_given_room = allocates == 0)?;
    }

    fn plan = cufftMakePlanMany64 | hipfftMakePlanMany64(
        plan: u32, rank: c_int, len: &usize, from: usize, _a: i64, _b: i64, to: usize, _c: i64, _d: i64,
        kind: c_int, count: usize, workspace: &mut usize
    ) {
        let kinds = [(0x29, Complex64), (0x69, Complex128), (0x2a, Float32), (0x6a, Float64)];
        let (_, dtype) = kinds.into_iter().find(|known| known.0 == kind).ok_or(INVALID_VALUE)?;
        require((rank, from, to) == (1, 0, 0) && *len > 0 && count > 0, INVALID_VALUE)?;
        PLANS.edit(plan as Handle, |plan| plan.lines = Some((dtype, *len, count)))?;
        *workspace = WORKSPACE;
    }

    fn set_plan_stream = cufftSetStream | hipfftSetStream(plan: u32, stream: Handle) {
        PLANS.edit(plan as Handle, |plan| plan.stream = stream)?;
    }

    fn set_workspace = cufftSetWorkArea | hipfftSetWorkArea(plan: u32, room: usize) {
        PLANS.edit(plan as Handle, |plan| plan.room = room)?;
    }

    fn transform = cufftExecC2C | hipfftExecC2C(plan: u32, from: usize, to: usize, direction: c_int) {
        transform(vendor, plan, Complex64, [from, to], direction)?;
    }

    fn transform = cufftExecZ2Z | hipfftExecZ2Z(plan: u32, from: usize, to: usize, direction: c_int) {
        transform(vendor, plan, Complex128, [from, to], direction)?;
    }

    fn transform = cufftExecR2C | hipfftExecR2C(plan: u32, from: usize, to: usize) {
        transform(vendor, plan, Float32, [from, to], -1)?;
    }

    fn transform = cufftExecD2Z | hipfftExecD2Z(plan: u32, from: usize, to: usize) {
        transform(vendor, plan, Float64, [from, to], -1)?;
    }
}
