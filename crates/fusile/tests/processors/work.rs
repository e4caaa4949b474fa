//! One piece of work of each kind that a processor's code differs in.

use fusile::DType::{self, *};
use fusile::internal::{self, AxisOrder, Function, Operand, Scalar};
use fusile::kernel::{Combine, Kernel};
use fusile::{Array, IntoOperand, arguments, eval, s};

/// Records some arrays, whose elements have the dtype.
pub type Work = fn(DType) -> Vec<Array>;

/// The kinds, and the dtypes that each is done in.
pub const KINDS: [(&str, Work, &[DType]); 6] = [
    ("maths", maths, &[Float16, Float32, Float64, Complex64, Int8, UInt16, Int32, Int64]),
    ("products", products, &[Int8, Int32, Float16, Float32, Float64, Complex64]),
    ("scans", scans, &[UInt8, Int16, Int64, Float32, Float64]),
    ("edges", edges, &[Bool, UInt8, Int16, Float32, Float64]),
    ("user kernels", user_kernels, &[UInt8, Int32, Float32, Float64]),
    ("indirection", indirection, &[UInt8, Float32]),
];

/// The elements of each array that `work` makes.
pub fn results(work: Work, dtype: DType) -> Vec<Vec<Scalar>> {
    let arrays = work(dtype);
    eval(&arrays);
    let elements = |array: &Array| {
        let (snapshot, dtype) = (internal::row_major(array).unwrap(), array.dtype());
        snapshot.bytes().chunks(dtype.size()).map(|x| Scalar::read(dtype, x)).collect()
    };
    arrays.iter().map(elements).collect()
}

/// Small numbers, and in one place of every `wild`, any bits at all.
fn sample(shape: &[usize], dtype: DType, wild: Option<u8>) -> Array {
    let mut rng = fastrand::Rng::with_seed(shape.iter().sum::<usize>() as u64);
    let mut part = || match wild {
        Some(wild) if rng.u8(..wild) == 0 => rng.u64(..),
        _ if dtype.real().is_float() => {
            Scalar::from_f64(dtype.real(), rng.f64() * 6.0 - 2.0).parts()[0]
        }
        _ => Scalar::from_i64(dtype, rng.i64(0..9)).parts()[0],
    };
    let fill = |bytes: &mut [u8]| {
        for element in bytes.chunks_mut(dtype.size()) {
            Scalar::from_parts(dtype, [part(), part()]).write(element);
        }
        Ok(())
    };
    internal::from_bytes("sample", dtype, shape, AxisOrder::row_major(shape.len()), fill).unwrap()
}

fn maths(dtype: DType) -> Vec<Array> {
    let x = sample(&[3, 203], dtype, Some(3));
    let rows = [0, 1, 2].map(|row| x.slice(s![row]));
    let operands: Vec<Operand> = rows.iter().map(|row| row.operand()).collect();
    let functions = Function::all().filter(|function| function.arity() < 3);
    let defined = functions.filter_map(|f| internal::apply(f, &operands[..f.arity()]).ok());
    defined.chain(DType::ALL.map(|to| rows[2].astype(to))).collect()
}

fn products(dtype: DType) -> Vec<Array> {
    let (a, b) = (sample(&[37, 45], dtype, None), sample(&[45, 70], dtype, None));
    vec![a.matmul(&b), b.t().matmul(&a.t()) + 1, a.matmul(&a.slice(s![0]))]
}

fn scans(dtype: DType) -> Vec<Array> {
    let x = sample(&[19, 131], dtype, None);
    vec![x.cumulative_sum(0), x.cumulative_sum(1), x.reshape(-1).cumulative_max(0)]
}

/// Masked loads and stores.
fn edges(dtype: DType) -> Vec<Array> {
    let x = sample(&[7, 149], dtype, None);
    let mut written = sample(&[7, 150], dtype, None);
    written.view_mut().slice(s![.., 1..]).assign(&x);
    vec![x.roll([1, 3], [0, 1]) + x.roll(-1, 1), x.max(1), x.argmin(0), written]
}

/// Loops and branches that diverge.
fn user_kernels(dtype: DType) -> Vec<Array> {
    let kernel = Kernel::new("wander", |k| {
        let (values, steps) = (k.array("values", dtype, 1), k.array("steps", Int32, 1));
        let [i] = k.parallel([values.extent(0)]);
        let (x, left) = (k.local(values.load(&i)), k.local(steps.load(&i)));
        k.while_(
            || left.get().greater(0),
            || {
                let other = || x.set(x.get() + steps.load(&i + 1).astype(dtype));
                k.if_else(left.get() & 1, other, || x.set(x.get() * 3));
                left.set(left.get() - 1);
            },
        );
        k.if_(x.get().greater(2), || values.store(&i, x.get()));
    });
    let mut values = sample(&[333], dtype, None);
    kernel.run(arguments![&mut values, sample(&[342], Int32, None)]);
    vec![values]
}

/// A kernel that gathers, and whose iterations update the same elements.
fn indirection(dtype: DType) -> Vec<Array> {
    let kernel = Kernel::new("tally", |k| {
        let (totals, values) = (k.array("totals", dtype, 1), k.array("values", dtype, 1));
        let bins = k.array("bins", Int32, 1);
        let [i] = k.parallel([values.extent(0)]);
        totals.combine(Combine::Add, bins.load(&i), values.load(bins.load(&i)) * values.load(&i));
    });
    let mut totals = sample(&[9], dtype, None);
    kernel.run(arguments![&mut totals, sample(&[333], dtype, None), sample(&[333], Int32, None)]);
    vec![totals]
}
