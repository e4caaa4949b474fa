//! What LLVM makes of arithmetic for NVIDIA's and AMD's GPUs, which no test here can run.

use crate::harness::assembly;
use fusile::{Array, DType, Device, Target};

#[test]
fn arithmetic_is_neither_contracted_nor_approximated() {
    for &target in Target::ALL.iter().filter(|target| target.vendor().is_some()) {
        for dtype in [DType::Float32, DType::Float64] {
            let x = Array::ones([64], dtype).to_device(Device::Sim(target));
            let sum = assembly(&(&x * &x + &x).astype(DType::Float16))
                + &assembly(&(&x * &x).astype(DType::Float16))
                + &assembly(&(x.astype(DType::Float16) * x.astype(DType::Float16) + 1));
            let fused = ["fma", "v_mac_f", "v_mad_f", "mad_mix", "mul.f", "add.f"];
            assert!(!fused.iter().any(|word| sum.contains(word)), "{sum}");
            let quotient = assembly(&(x.sqrt() / &x));
            let is_exact = quotient.contains("v_div_fixup")
                || quotient.contains("div.rn") && quotient.contains("sqrt.rn");
            assert!(is_exact && !quotient.contains("ftz"), "{quotient}");
        }
    }
}
