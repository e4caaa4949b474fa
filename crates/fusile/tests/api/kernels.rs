//! Kernels that users write. Their meaning is tested at length from Python.

use fusile::kernel::{Combine, Kernel};
use fusile::{Array, Complex, DType, ErrorKind, arguments, array, s};

fn lookup() -> Kernel {
    Kernel::new("lookup", |k| {
        let (out, table) =
            (k.array("out", DType::Complex128, 2), k.array("table", DType::Int64, 1));
        let shift = k.scalar("shift", DType::UInt8);
        let [i, j] = k.parallel([out.extent(0), out.extent(1)]);
        out.store([&i, &j], table.load(&i + &j + shift) * Complex::new(1.0, 1.0));
    })
}

#[test]
fn a_kernel_writes_through_an_adjoint_and_spares_clones() {
    let mut a = Array::zeros([2, 3], DType::Complex128);
    let before = a.clone();
    lookup().run(arguments![a.view_mut().adjoint().slice(s![1..]), &Array::arange(0, 9, 1), 2]);
    assert_eq!(a.real(), array![[0, 2, 3], [0, 3, 4]]);
    assert_eq!(a.imag(), -a.real());
    assert_eq!(before, Array::zeros([2, 3], DType::Complex128));
}

#[test]
fn a_triangular_loop_counts_down_and_combines() {
    let kernel = Kernel::new("multiples", |k| {
        let counts = k.array("counts", DType::Int32, 1);
        let [i] = k.parallel([counts.extent(0)]);
        k.for_step(&i, -1, -2, |j| counts.combine(Combine::Add, j, 1));
    });
    let mut counts = Array::zeros(1001, DType::Int32);
    kernel.run(arguments![&mut counts]);
    assert_eq!(counts, (1002 - Array::arange(0, 1001, 1)).floor_divide(2));
}

#[test]
fn wrong_arguments_are_errors() {
    let (kernel, table) = (lookup(), Array::arange(0, 9, 1));
    let mut out = Array::zeros([2, 3], DType::Complex128);
    let errors = [
        kernel.try_run(arguments![&mut out, &table]),
        kernel.try_run(arguments![&out, &table, 0]),
        kernel.try_run(arguments![&mut out, table.astype(DType::Int8), 0]),
        kernel.try_run(arguments![&mut out, 5, 0]),
        kernel.try_run(arguments![&mut out, &table, 256]),
        kernel.try_run(arguments![&mut out, &table, 6]),
    ]
    .map(Result::unwrap_err);
    assert_eq!(errors[5].kind(), ErrorKind::Index);
    assert_eq!(
        errors.map(|error| error.to_string()),
        [
            "lookup: takes 3 arguments, not 2",
            "lookup: stores to out, so that must be an array that can be written to",
            "lookup: table must be int64 with 1 axes, not int8 of shape [9]",
            "lookup: table must be an array, not 5",
            "lookup: 256 is out of range for uint8. Use a wider dtype.",
            "lookup: index 9 is out of range for axis 0 of table, whose shape is [9]. Nothing was written.",
        ]
    );
    assert_eq!(out, Array::zeros([2, 3], DType::Complex128));
}
