//! Scans, of an operand that has been stored where the result is to be.

use super::accumulator::{Accumulator, Monoid};
use super::share::{Effort, Scratch, Sharing};
use super::strided::Strided;
use super::tile::chunks;
use crate::{Error, Memory};
use fusile_compiler::{Orders, Runs, SHORT, ScanLoops};
use fusile_ir::{AxisOrder, DType, Reduction, Scalar};
use fusile_loops::{Fold, Sums};

/// How one scan is carried out.
pub struct Scanning {
    method: Method,
    /// The array in memory: so many planes, each with rows along the scanned axis, of so many columns.
    shape: [usize; 3],
}

enum Method {
    InOrder(&'static Fold),
    Sum(&'static Sums, ScanLoops),
}

impl Scanning {
    /// The scan by `op` along `axis` of an array of `shape` in `order`, if it can be given a kernel's bits.
    pub fn new(
        (op, dtype): (Reduction, DType),
        (shape, axis): (&[usize], usize),
        order: &AxisOrder,
        orders: Orders,
    ) -> Option<Scanning> {
        let planes = order.iter().take_while(|&slower| slower != axis).map(|x| shape[x]).product();
        let columns =
            order.iter().rev().take_while(|&faster| faster != axis).map(|x| shape[x]).product();
        let (shape, fold) =
            ([planes, shape[axis], columns], Fold::find(op, dtype).filter(|x| x.ends.is_none())?);
        let method = match op {
            _ if shape[1] <= SHORT as usize || !op.rounds(dtype) => Method::InOrder(fold),
            Reduction::Prod | Reduction::SumInTurn if dtype.is_float() => Method::InOrder(fold),
            Reduction::Sum => {
                let loops = orders.scan(dtype, shape);
                let is_one_line = planes * columns == 1 && dtype.is_float();
                (loops.runs.is_none() || is_one_line)
                    .then_some(Method::Sum(Sums::find(dtype)?, loops))?
            }
            _ => return None,
        };
        Some(Scanning { method, shape })
    }

    /// Scans `array` in place.
    ///
    /// # Safety
    /// It is dense, has the shape and the order that were given, and nothing else is using it.
    pub unsafe fn run(&self, array: &Strided, sharing: &mut Sharing) -> Result<(), Error> {
        let [planes, len, columns] = self.shape;
        let count = (planes * len * columns) as f64;
        let bytes = 2.0 * count * array.dtype.size() as f64;
        let effort = Effort { units: planes, cycles: 2.0 * count, bytes, scratch_bytes: 0 };
        if let Method::Sum(sums, loops @ ScanLoops { runs: Some(runs), .. }) = &self.method {
            // SAFETY: as the caller promises.
            return unsafe { in_runs(array, len, (sums, loops, runs), effort, sharing) };
        }
        sharing.run(&effort, &|_, planes| {
            for plane in planes.map(|plane| array.moved_by(plane * len * columns)) {
                let reals = columns * fusile_maths::parts(array.dtype);
                // SAFETY: as the caller promises, and tasks have different planes.
                unsafe {
                    match &self.method {
                        Method::InOrder(fold) => fold.scan(plane, len, columns),
                        Method::Sum(sums, loops) => {
                            sums.scan(plane, [len, reals], loops.lanes, loops.block)
                        }
                    }
                }
            }
        })
    }
}

/// Scans one `line` of `len` reals as the compiler's `schedule::scans` describes: each run is totalled, the
/// totals are scanned, and each run is then scanned on its own and moved by what came before it.
unsafe fn in_runs(
    line: &Strided,
    len: usize,
    (sums, loops, runs): (&Sums, &ScanLoops, &Runs),
    effort: Effort,
    sharing: &mut Sharing,
) -> Result<(), Error> {
    let (dtype, size, count) = (line.dtype, line.dtype.size(), len.div_ceil(runs.len));
    let monoids = [Reduction::Sum, Reduction::Min, Reduction::Max]
        .map(|op| Monoid::of(op, dtype).expect("it is a float"));
    let effort =
        Effort { units: count, scratch_bytes: 3 * monoids[0].scratch_bytes(runs.lanes), ..effort };
    let memory = Memory::new((2 * count + 1) * size)?;
    // The sum at the start of each run and at the end of the last, and then the least element of each.
    let slot = |at: usize| memory.raw().as_ptr().cast::<u8>().wrapping_add(at * size);
    let run = |number: usize| number * runs.len..len.min((number + 1) * runs.len);
    // SAFETY: the runs lie within the line, the slots within their memory, and tasks have different ones.
    unsafe {
        let read = |place: *const u8| Scalar::read(dtype, std::slice::from_raw_parts(place, size));
        let write =
            |value: Scalar, at: usize| value.write(std::slice::from_raw_parts_mut(slot(at), size));
        let fold = |monoid: &Monoid, number: usize, scratch: &mut Scratch| {
            let mut accumulator = Accumulator::new(monoid, runs.lanes, scratch);
            accumulator.reset(runs.lanes);
            for block in chunks(run(number), monoid.block() * runs.lanes) {
                accumulator.begin_block();
                accumulator.add(line.moved_by(block.start), block.len(), true);
            }
            read(accumulator.finish_lanes())
        };
        sharing.run(&effort, &|scratch, numbers| {
            for number in numbers {
                let (mut scratch, [sum, least, greatest]) = (scratch.clone(), &monoids);
                let total = fold(sum, number, &mut scratch);
                // A fold starts from 0.0, yet a run of -0.0 must leave that sign.
                let is_negative_zero = total.re() == 0.0
                    && fold(greatest, number, &mut scratch).re().is_sign_negative();
                write(
                    if is_negative_zero { Reduction::Sum.neutral(0, dtype) } else { total },
                    1 + number,
                );
                write(fold(least, number, &mut scratch), 1 + count + number);
            }
        })?;
        write(Reduction::Sum.neutral(0, dtype), 0);
        sums.scan(slot(0), [count + 1, 1], loops.lanes, loops.block);
        sharing.run(&effort, &|_, numbers| {
            for (number, run) in numbers.map(|number| (number, run(number))) {
                let (start, rises) =
                    (line.moved_by(run.start), read(slot(1 + count + number)).re() >= 0.0);
                sums.scan(start, [run.len(), 1], loops.lanes, loops.block);
                sums.carry(
                    start,
                    run.len(),
                    [slot(number), slot(number + 1)].map(<*mut u8>::cast_const),
                    rises,
                );
            }
        })
    }
}
