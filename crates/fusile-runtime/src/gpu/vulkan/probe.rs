//! Asks a device what Vulkan cannot tell: whether its multiply-add rounds once.

use crate::Error;
use crate::gpu::backend::{Backend, Slot};
use fusile_ir::DType::{Bool, Float32, Float64, Int32};
use fusile_ir::kernel::{self, Access, Builder, Place, Pure, Type};
use fusile_ir::primitive::{Comparison, float_bits};

/// For `Float32` and for `Float64`. Vulkan promises that the answer is the same in every kernel.
pub fn fuses(backend: &dyn Backend) -> Result<[bool; 2], Error> {
    let gpu = backend.gpu();
    let dtypes = &[Float32, Float64][..1 + usize::from(gpu.abilities.has_float64)];
    let answers = backend.allocate(dtypes.len())?;
    let (mut layout, mut slots) = (vec![kernel::Slot::Buffer], vec![Slot::Buffer(&*answers, 0)]);

    let code = Builder::for_workgroup(gpu.subgroup, Int32);
    let is_first = code.compare(Comparison::Eq, code.thread()[1], code.index(0));
    for (at, &dtype) in dtypes.iter().enumerate() {
        // (1 + ε)(1 - ε) - 1 is -ε², or 0 if the product is rounded.
        let epsilon = if dtype == Float32 { f32::EPSILON.into() } else { f64::EPSILON };
        let [a, b, c, exact] = [1.0 + epsilon, 1.0 - epsilon, -1.0, -epsilon * epsilon].map(|x| {
            layout.push(kernel::Slot::Scalar(dtype));
            slots.push(Slot::Scalar(float_bits(dtype, x)));
            code.pure(Type::scalar(dtype), Pure::Argument(layout.len() - 1))
        });
        let answer = code.compare(Comparison::Eq, code.fma(a, b, c), exact);
        let index = code.index(at as i64);
        code.store(Access { place: Place::Buffer(0), index, mask: Some(is_first) }, answer);
    }
    let code = backend.compile(&code.finish(layout))?;
    // SAFETY: the slots were made with the layout, and the kernel writes one byte for each dtype.
    unsafe { backend.launch(&*code, 1, &slots) }?;
    let mut fuses = [0; 2];
    backend.read(&*answers, &mut fuses[..dtypes.len() * Bool.size()])?;
    Ok(fuses.map(|byte| byte != 0))
}
